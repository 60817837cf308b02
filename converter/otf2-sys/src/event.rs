//! Event records. One table gives the enumeration, the reader's callbacks and the writer's calls.

use std::ffi::c_int;

use crate::error::Status;
use crate::ffi::{Handle, RecordFunctions, array, write_record};

/// The attributes of the event that a sink is being given.
pub struct Attributes(pub(crate) Handle);

/// Takes the events of one location.
pub trait EventSink {
    /// Each kind has a callback of its own, so when this is inlined a `match` on the event folds away.
    fn take(&mut self, time: u64, event: Event<'_>, attributes: &Attributes);

    /// Told now and then how many events have been read so far. False stops the reading.
    fn go_on(&mut self, _events_read: u64) -> bool {
        true
    }
}

/// A C callback that hands `$event` to the sink behind the user pointer.
macro_rules! callback {
    (($($parameter:ident: $type:ty),*) => $event:expr) => {{
        unsafe extern "C" fn callback<S: EventSink>(
            _location: u64, time: u64, _position: u64, sink: Handle, attributes: Handle, $($parameter: $type),*
        ) -> c_int {
            // SAFETY: the reader registers these callbacks with an exclusive pointer to an `S`, and the library's
            // arrays have the lengths that it passes.
            unsafe { (*sink.cast::<S>()).take(time, $event, &Attributes(attributes)) };
            0
        }
        callback::<S> as *const ()
    }};
}

macro_rules! events {
    ($($kind:ident $label:literal { $($field:ident: $type:ty),* })*) => {
        /// Named and ordered as in `OTF2_EvtWriter.h`. Ranks are ranks in the communicator.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Event<'a> {
            $($kind { $($field: $type),* },)*
            /// Each value is the bits of a number of its type.
            Metric { metric: u32, types: &'a [u8], values: &'a [u64] },
            ProgramBegin { name: u32, arguments: &'a [u32] },
            /// A kind that is newer than the library.
            Unknown,
        }

        enum Kind { $($kind,)* Metric, ProgramBegin, Unknown }

        pub(crate) const KINDS: [&str; Kind::Unknown as usize + 1] =
            [$(stringify!($kind),)* "Metric", "ProgramBegin", "Unknown"];

        /// In the order of [`KINDS`].
        pub(crate) fn callbacks<S: EventSink>() -> [*const (); KINDS.len()] {
            [
                $(callback!(($($field: $type),*) => Event::$kind { $($field),* }),)*
                callback!((metric: u32, len: u8, types: *const u8, values: *const u64) => {
                    Event::Metric { metric, types: array(types, len.into()), values: array(values, len.into()) }
                }),
                callback!((name: u32, len: u32, arguments: *const u32) => {
                    Event::ProgramBegin { name, arguments: array(arguments, len as usize) }
                }),
                callback!(() => Event::Unknown),
            ]
        }

        impl Event<'_> {
            /// The kind as `otf2-print` names it.
            pub fn label(&self) -> &'static str {
                match self {
                    $(Self::$kind { .. } => $label,)*
                    Self::Metric { .. } => "METRIC",
                    Self::ProgramBegin { .. } => "PROGRAM_BEGIN",
                    Self::Unknown => "UNKNOWN",
                }
            }

            /// `None` if the library cannot write this event.
            ///
            /// # Safety
            /// `writer` is an open event writer that no other thread uses, and `attributes` a list or null.
            #[inline(always)]
            pub(crate) unsafe fn write(
                &self, table: &[RecordFunctions; KINDS.len()], writer: Handle, attributes: Handle, time: u64,
            ) -> Option<Status> {
                // SAFETY: the parameters are those of the headers, and each array has the length passed with it.
                unsafe {
                    match *self {
                        $(Self::$kind { $($field),* } => write_record!(
                            table[Kind::$kind as usize], writer => Handle, attributes => Handle, time => u64,
                            $($field => $type),*
                        ),)*
                        Self::Metric { metric, types, values } => {
                            let len = u8::try_from(values.len()).ok().filter(|_| types.len() == values.len())?;
                            write_record!(
                                table[Kind::Metric as usize], writer => Handle, attributes => Handle,
                                time => u64, metric => u32, len => u8, types.as_ptr() => *const u8,
                                values.as_ptr() => *const u64
                            )
                        }
                        Self::ProgramBegin { name, arguments } => write_record!(
                            table[Kind::ProgramBegin as usize], writer => Handle, attributes => Handle,
                            time => u64, name => u32, arguments.len() as u32 => u32, arguments.as_ptr() => *const u32
                        ),
                        Self::Unknown => None,
                    }
                }
            }
        }
    };
}

events! {
    BufferFlush "BUFFER_FLUSH" { stop_time: u64 }
    MeasurementOnOff "MEASUREMENT_ON_OFF" { mode: u8 }
    Enter "ENTER" { region: u32 }
    Leave "LEAVE" { region: u32 }
    MpiSend "MPI_SEND" { peer: u32, comm: u32, tag: u32, bytes: u64 }
    MpiIsend "MPI_ISEND" { peer: u32, comm: u32, tag: u32, bytes: u64, request: u64 }
    MpiIsendComplete "MPI_ISEND_COMPLETE" { request: u64 }
    MpiIrecvRequest "MPI_IRECV_REQUEST" { request: u64 }
    MpiRecv "MPI_RECV" { peer: u32, comm: u32, tag: u32, bytes: u64 }
    MpiIrecv "MPI_IRECV" { peer: u32, comm: u32, tag: u32, bytes: u64, request: u64 }
    MpiRequestTest "MPI_REQUEST_TEST" { request: u64 }
    MpiRequestCancelled "MPI_REQUEST_CANCELLED" { request: u64 }
    MpiCollectiveBegin "MPI_COLLECTIVE_BEGIN" {}
    MpiCollectiveEnd "MPI_COLLECTIVE_END" { op: u8, comm: u32, root: u32, sent: u64, received: u64 }
    OmpFork "OMP_FORK" { threads: u32 }
    OmpJoin "OMP_JOIN" {}
    OmpAcquireLock "OMP_ACQUIRE_LOCK" { lock: u32, order: u32 }
    OmpReleaseLock "OMP_RELEASE_LOCK" { lock: u32, order: u32 }
    OmpTaskCreate "OMP_TASK_CREATE" { task: u64 }
    OmpTaskSwitch "OMP_TASK_SWITCH" { task: u64 }
    OmpTaskComplete "OMP_TASK_COMPLETE" { task: u64 }
    ParameterString "PARAMETER_STRING" { parameter: u32, string: u32 }
    ParameterInt "PARAMETER_INT64" { parameter: u32, value: i64 }
    ParameterUnsignedInt "PARAMETER_UINT64" { parameter: u32, value: u64 }
    RmaWinCreate "RMA_WIN_CREATE" { window: u32 }
    RmaWinDestroy "RMA_WIN_DESTROY" { window: u32 }
    RmaCollectiveBegin "RMA_COLLECTIVE_BEGIN" {}
    RmaCollectiveEnd "RMA_COLLECTIVE_END" { op: u8, level: u32, window: u32, root: u32, sent: u64, received: u64 }
    RmaGroupSync "RMA_GROUP_SYNC" { level: u32, window: u32, group: u32 }
    RmaRequestLock "RMA_REQUEST_LOCK" { window: u32, target: u32, lock: u64, lock_type: u8 }
    RmaAcquireLock "RMA_ACQUIRE_LOCK" { window: u32, target: u32, lock: u64, lock_type: u8 }
    RmaTryLock "RMA_TRY_LOCK" { window: u32, target: u32, lock: u64, lock_type: u8 }
    RmaReleaseLock "RMA_RELEASE_LOCK" { window: u32, target: u32, lock: u64 }
    RmaSync "RMA_SYNC" { window: u32, target: u32, sync_type: u8 }
    RmaWaitChange "RMA_WAIT_CHANGE" { window: u32 }
    RmaPut "RMA_PUT" { window: u32, target: u32, bytes: u64, matching: u64 }
    RmaGet "RMA_GET" { window: u32, target: u32, bytes: u64, matching: u64 }
    RmaAtomic "RMA_ATOMIC" { window: u32, target: u32, op: u8, sent: u64, received: u64, matching: u64 }
    RmaOpCompleteBlocking "RMA_OP_COMPLETE_BLOCKING" { window: u32, matching: u64 }
    RmaOpCompleteNonBlocking "RMA_OP_COMPLETE_NON_BLOCKING" { window: u32, matching: u64 }
    RmaOpTest "RMA_OP_TEST" { window: u32, matching: u64 }
    RmaOpCompleteRemote "RMA_OP_COMPLETE_REMOTE" { window: u32, matching: u64 }
    ThreadFork "THREAD_FORK" { paradigm: u8, threads: u32 }
    ThreadJoin "THREAD_JOIN" { paradigm: u8 }
    ThreadTeamBegin "THREAD_TEAM_BEGIN" { team: u32 }
    ThreadTeamEnd "THREAD_TEAM_END" { team: u32 }
    ThreadAcquireLock "THREAD_ACQUIRE_LOCK" { paradigm: u8, lock: u32, order: u32 }
    ThreadReleaseLock "THREAD_RELEASE_LOCK" { paradigm: u8, lock: u32, order: u32 }
    ThreadTaskCreate "THREAD_TASK_CREATE" { team: u32, creator: u32, generation: u32 }
    ThreadTaskSwitch "THREAD_TASK_SWITCH" { team: u32, creator: u32, generation: u32 }
    ThreadTaskComplete "THREAD_TASK_COMPLETE" { team: u32, creator: u32, generation: u32 }
    ThreadCreate "THREAD_CREATE" { contingent: u32, sequence: u64 }
    ThreadBegin "THREAD_BEGIN" { contingent: u32, sequence: u64 }
    ThreadWait "THREAD_WAIT" { contingent: u32, sequence: u64 }
    ThreadEnd "THREAD_END" { contingent: u32, sequence: u64 }
    CallingContextEnter "CALLING_CONTEXT_ENTER" { context: u32, unwind_distance: u32 }
    CallingContextLeave "CALLING_CONTEXT_LEAVE" { context: u32 }
    CallingContextSample "CALLING_CONTEXT_SAMPLE" { context: u32, unwind_distance: u32, generator: u32 }
    IoCreateHandle "IO_CREATE_HANDLE" { handle: u32, mode: u8, creation_flags: u32, status_flags: u32 }
    IoDestroyHandle "IO_DESTROY_HANDLE" { handle: u32 }
    IoDuplicateHandle "IO_DUPLICATE_HANDLE" { old_handle: u32, new_handle: u32, status_flags: u32 }
    IoSeek "IO_SEEK" { handle: u32, offset: i64, whence: u8, result: u64 }
    IoChangeStatusFlags "IO_CHANGE_FLAGS" { handle: u32, status_flags: u32 }
    IoDeleteFile "IO_DELETE_FILE" { io_paradigm: u8, file: u32 }
    IoOperationBegin "IO_OPERATION_BEGIN" { handle: u32, mode: u8, flags: u32, bytes: u64, matching: u64 }
    IoOperationTest "IO_OPERATION_TEST" { handle: u32, matching: u64 }
    IoOperationIssued "IO_OPERATION_ISSUED" { handle: u32, matching: u64 }
    IoOperationComplete "IO_OPERATION_COMPLETE" { handle: u32, bytes: u64, matching: u64 }
    IoOperationCancelled "IO_OPERATION_CANCELLED" { handle: u32, matching: u64 }
    IoAcquireLock "IO_ACQUIRE_LOCK" { handle: u32, lock_type: u8 }
    IoReleaseLock "IO_RELEASE_LOCK" { handle: u32, lock_type: u8 }
    IoTryLock "IO_TRY_LOCK" { handle: u32, lock_type: u8 }
    ProgramEnd "PROGRAM_END" { exit_status: i64 }
    NonBlockingCollectiveRequest "NON_BLOCKING_COLLECTIVE_REQUEST" { request: u64 }
    NonBlockingCollectiveComplete "NON_BLOCKING_COLLECTIVE_COMPLETE" {
        op: u8, comm: u32, root: u32, sent: u64, received: u64, request: u64
    }
    CommCreate "COMM_CREATE" { comm: u32 }
    CommDestroy "COMM_DESTROY" { comm: u32 }
    // Since 3.2.
    MpiProbe "MPI_PROBE" { peer: u32, comm: u32, tag: u32, message: u64 }
    MpiMrecv "MPI_MRECV" { message: u64, bytes: u64 }
    MpiImrecvRequest "MPI_IMRECV_REQUEST" { message: u64, request: u64 }
    MpiImrecv "MPI_IMRECV" { request: u64, bytes: u64 }
}
