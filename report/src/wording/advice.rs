//! What to try about each finding. It goes by the calls that the program makes, so as not to advise what it does already.

use rankline_analysis::format::{Paradigm, Role};
use rankline_analysis::{Bottleneck, Details, Diagnosis, FileHabit, Finding, Manner, Nanos, Place, Tables, WaitKind};

use super::{devices, misuse};

const LONGEST_LATENCY: Nanos = Nanos(2_000_000);
const SIGSEGV: u32 = 11;
const SIGBUS: u32 = 7;

pub fn advice(tables: &Tables, diagnosis: &Diagnosis, finding: &Finding) -> String {
    let role = |call: Place| tables.region(call.region).role;
    let completes_requests = |call: Place| matches!(role(call), Role::Wait | Role::Poll);
    let advice = match finding.details {
        Details::RankFailed { manner: Manner::Killed | Manner::Vanished, .. } => {
            "That is most often the kernel or the scheduler, when memory runs out. Compare this rank's memory with the \
             job's limit, and see the scheduler's log."
        }
        Details::RankFailed { manner: Manner::Signal(SIGSEGV | SIGBUS), .. } => {
            "Look at what it does from there on, with a debugger or a build with -fsanitize=address."
        }
        Details::RankFailed { manner: Manner::MpiError(_), .. } => {
            "Check the arguments of that call. The other ranks' errors follow from it."
        }
        Details::RankFailed { .. } => {
            "See that rank's own output for the reason. The other ranks' errors follow from it."
        }
        Details::Deadlock { .. } => {
            "More time will not help. Make every rank call its collectives in the same order, check tags and peers, and \
             break a cycle of blocking calls with MPI_Sendrecv or MPI_Irecv."
        }
        Details::Hang { .. } if finding.ranks.is_empty() => {
            "Check that each message that they wait for is sent, with that tag and communicator."
        }
        Details::Hang { .. } => {
            "See what that rank does after its last call: an endless loop, a file or a lock. If it is just slow, ask for \
             more time."
        }
        Details::SlowHost { .. } => &format!(
            "Leave them out (Slurm: --exclude={}) and tell the site. If the same ranks are slow on other hosts, it is \
             their work.",
            finding.hosts.join(",")
        ),
        Details::Oversubscription { crowd: Some(_), unrecorded: 1.., .. } => {
            "A library starts threads of its own. Limit them to the cores of a rank, as with OPENBLAS_NUM_THREADS=1 or \
             MKL_NUM_THREADS=1."
        }
        Details::Oversubscription { crowd: Some(_), .. } => {
            "Give each thread a core of its own: check the ranks per node, --cpus-per-task, --bind-to and OMP_NUM_THREADS."
        }
        Details::Oversubscription { crowd: None, .. } => {
            "Ask for whole nodes (Slurm: --exclusive), and look for processes that earlier jobs left behind."
        }
        Details::SlowIo { habit: Some(FileHabit::ManyOpens(_)), .. } => {
            "Keep files open, use fewer and larger ones, and do not have every rank look for the same file."
        }
        Details::SlowIo { habit: Some(FileHabit::SmallAccesses), call: Some(call), .. }
            if tables.region(call.region).paradigm != Paradigm::Mpi =>
        {
            "Gather the data into few large accesses, give streams larger buffers (setvbuf), and flush or sync less often."
        }
        Details::SlowIo { habit: Some(FileHabit::SmallAccesses), call: Some(call), .. }
            if tables.region(call.region).name.contains("_all") =>
        {
            "Gather the data into few large accesses, and sync or close less often."
        }
        Details::SlowIo { habit: Some(FileHabit::SmallAccesses), .. } => {
            "Gather the data into few large accesses, use the collective calls (MPI_File_write_all), and sync or close \
             less often."
        }
        Details::SlowIo { is_alone: true, .. } => {
            "Let all ranks share the access, with MPI-IO or parallel HDF5, or do it less often or while the others compute."
        }
        Details::SlowIo { .. } => {
            "Write less or less often, let more ranks share the access, and stripe the file over more servers."
        }
        Details::GpuWaiting { .. } => {
            "If the device does the real work this is as it should be, and its kernels are what to tune. Otherwise give the \
             host work while the device runs, and synchronise less often. For CUDA, record with --gpu to see which."
        }
        Details::GpuIdle => devices::idle_advice(&diagnosis.devices),
        Details::GpuImbalance => {
            "Give each device the same amount of work, and check that no two ranks use one device while another is free."
        }
        Details::GpuCopies => devices::copies_advice(tables, &diagnosis.devices),
        Details::Polling { .. } => {
            "Poll less often. Where there is nothing else to do, block in MPI_Wait or MPI_Probe."
        }
        Details::TracerOverhead { stalled, .. } if stalled.0 > finding.cost.0 / 2 => {
            "Record to a faster file system, or record less: --exclude the regions with the most calls."
        }
        Details::TracerOverhead { .. } => {
            "Record again with --exclude for the regions with the most calls, or mark fewer of them."
        }
        Details::SmallMessages { .. } => {
            "Pack the values for each partner into one message, or use a derived datatype or a collective."
        }
        Details::Transfer { call, .. }
            if ["MPI_Init", "MPI_Finalize"].iter().any(|edge| tables.region(call.region).name.starts_with(edge)) =>
        {
            "That is paid once in a run. Judge a part that leaves it out, or a longer run."
        }
        Details::Transfer { bottleneck: Bottleneck::Setup, .. } => {
            "Make communicators and windows once, and keep them."
        }
        Details::Transfer { bottleneck: Bottleneck::Bandwidth, call, .. } if completes_requests(call) => {
            "Move less: send only what has changed, in a smaller type or less often, and put partners on one host. Do more \
             work between starting the transfer and waiting for it."
        }
        Details::Transfer { bottleneck: Bottleneck::Bandwidth, .. } => {
            "Move less: send only what has changed, in a smaller type or less often, and put partners on one host. With the \
             non-blocking call, the data can move while the rank computes."
        }
        Details::Transfer { bottleneck: Bottleneck::Latency, time, .. } if time > LONGEST_LATENCY => {
            "No network is that slow. See whether ranks share cores, or whether the call needs a rank that is outside MPI."
        }
        Details::Transfer { bottleneck: Bottleneck::Latency, .. } => {
            "Make fewer calls: combine several values or steps in one. Or give each rank more work, by using fewer ranks."
        }
        Details::OpenMpSerial { .. } => {
            "Put the serial stretches into parallel regions, or run with fewer threads and more ranks."
        }
        Details::OpenMpOverhead { region, .. } => match region.map(|region| tables.region(region).role) {
            Some(Role::Lock | Role::Critical | Role::Ordered) => {
                "Take the lock once for many steps, or drop it where no other thread touches the data."
            }
            Some(Role::TaskCreate) => "Make the tasks larger: stop dividing below some size, or set a grainsize.",
            _ => {
                "Give each team more work: move the parallel region outside the loop, merge neighbouring loops, or run short ones on one thread."
            }
        },
        Details::OpenMpBarrier { region } if tables.region(region).role == Role::TaskWait => {
            "Make more tasks of more even size, and wait for them later."
        }
        Details::OpenMpBarrier { .. } => {
            "Even out the threads' work: cut it into more pieces that are handed out as threads come free, and use nowait \
             where no barrier is needed."
        }
        Details::LockContention { kind: WaitKind::Ordered, .. } => {
            "Move work out of the ordered part, so that an iteration lets the next one go as early as it can."
        }
        Details::LockContention { kind: WaitKind::WindowLock, .. } => {
            "Hold the lock for a shorter time, take a shared one with atomic operations, or spread the data over more targets."
        }
        Details::LockContention { .. } => {
            "Shorten the protected code, or replace it with a reduction, atomics or data that is private to each thread."
        }
        Details::LateReceiver { call, .. } if completes_requests(call) => {
            "Post the receive before the receiver's own work, or wait for the send later."
        }
        Details::LateReceiver { .. } => {
            "Post the receive before the receiver's own work, or send with MPI_Isend and wait later."
        }
        Details::NoProgress { .. } => {
            "Have the receiver call MPI_Test now and then while it computes, turn on the MPI library's progress thread, or \
             wait for the send later."
        }
        Details::LoadImbalance { asleep: Some(_), .. } => {
            "See what those ranks sleep for, such as a file, a device or a child process. Divide that more evenly, or give them \
             less of the other work."
        }
        Details::LoadImbalance { .. } => {
            "Divide the work more evenly: look at how the domain is split, and weight it by cost rather than by size."
        }
        Details::Serialisation { call: Some((call, WaitKind::LateSender | WaitKind::LateReceiver)) }
            if !completes_requests(call) =>
        {
            "Break the chain: do the work that needs no message first, pipeline in smaller pieces, and even out each step \
             where the heaviest rank changes."
        }
        Details::Serialisation { .. } => {
            "Even out each step, and not only the whole run, or synchronise less often so that fast and slow steps cancel."
        }
        Details::LateSender { call, .. } if completes_requests(call) => {
            "Send as soon as the data is ready, or do the work that needs no message before waiting."
        }
        Details::LateSender { .. } => {
            "Send as soon as the data is ready, or do the work that needs no message before receiving."
        }
        Details::CollectiveMismatch { .. } => {
            "All members must call a communicator's collectives in the same order and with the same root."
        }
        Details::Misuse(ref found) => misuse::remedy(&found.fault),
        Details::UnmatchedMessages { .. } => {
            "Check the destination, tag and communicator. With larger messages or another MPI this can hang."
        }
        Details::UnfinishedRequests { .. } => {
            "Complete each request with MPI_Wait or MPI_Test before its buffer is used again, and before MPI_Finalize."
        }
    };
    advice.into()
}
