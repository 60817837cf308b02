//! The properties that the tracer writes and the analysis acts on.

use crate::ids::ThreadId;

/// The cores that the recorded threads could mostly run on, as in `0-3,8`.
pub const CORES: &str = "cores";
/// The scheduler's name for the host.
pub const NODE: &str = "node";
/// What recording one event took on this host. A process that states it also records [`crate::Event::Elapsed`].
pub const EVENT_COST_PS: &str = "event_cost_ps";
/// The CPU time of the thread that wrote the trace.
pub const WRITER_CPU_NS: &str = "writer_cpu_ns";
/// How long the main thread was ready to run with no core, in traces that have no [`crate::Event::Elapsed`].
pub const CORE_WAIT_NS: &str = "core_wait_ns";
/// MPI's words for the error that ended the process.
pub const MPI_ERROR: &str = "mpi_error";
/// How many threads that made no recorded call, such as those of a BLAS, kept a core busy.
pub const UNRECORDED_THREADS: &str = "unrecorded_threads";
/// A device's records arrive late. This is `yes` while some may be on their way, and `no` once all have been written.
pub const DEVICE_RECORDS_PENDING: &str = "device_records_pending";
/// The id of the thread that crashed, exited or aborted, or `unrecorded`. Without it, that is the main thread.
pub const ENDING_THREAD: &str = "ending_thread";
/// Those that each process has for itself.
pub const PER_PROCESS: [&str; 9] = [
    DEVICE_RECORDS_PENDING,
    UNRECORDED_THREADS,
    CORES,
    NODE,
    EVENT_COST_PS,
    WRITER_CPU_NS,
    CORE_WAIT_NS,
    MPI_ERROR,
    ENDING_THREAD,
];

/// Present when the program made an MPI call that `--exclude` left out.
pub const EXCLUDED_MPI_CALLS: &str = "excluded_mpi_calls";
/// The same for an OpenMP construct in which threads wait.
pub const EXCLUDED_OPENMP_WAITS: &str = "excluded_openmp_waits";
/// Present when records of a device's work were dropped, at times that are not known.
pub const DROPPED_DEVICE_RECORDS: &str = "dropped_device_records";
/// Present when the run was recorded with `--check`.
pub const CHECKED: &str = "checked";

/// The value of [`ENDING_THREAD`]. `None` is a thread that has no row.
pub fn ending_thread_value(thread: Option<ThreadId>) -> String {
    thread.map_or("unrecorded".into(), |thread| thread.0.to_string())
}
