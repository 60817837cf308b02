//! The words for the errors that one process sees by itself.

use rankline_analysis::Tables;
use rankline_analysis::format::Problem::{self, *};
use rankline_analysis::format::{Operator, SignatureId};
use rankline_analysis::units::counted;

pub fn kind(problem: Problem) -> &'static str {
    match problem {
        OutOfScope | BufferChanged | BufferUnmapped | BufferInUse | BuffersAlias | BufferOverlapsItself
        | WindowsOverlap | AttachedTwice => "buffer_misuse",
        OutsideEpoch | EpochNotOpen | EpochStillOpen | TransferUnfenced => "epoch_misuse",
        Leaked | PilingUp => "resource_leak",
        _ => "invalid_argument",
    }
}

/// What the call does. `other` is the name and the place of the other call.
pub fn describe(tables: &Tables, problem: Problem, [value, limit]: [i64; 2], other: &str) -> String {
    let (bytes, operator) = (counted(value as u64, "byte"), Operator::from_number(value as u64).label());
    match problem {
        Unknown => "has an error that only a later release can name".into(),
        NegativeCount => format!("is given a count or a length of {value}"),
        BadRank => format!("names rank {value} in a group of {limit}"),
        BadRoot => format!("names root {value} in a group of {limit}"),
        BadTag if value < 0 => format!("is given the tag {value}"),
        BadTag => format!("is given the tag {value}, where MPI_TAG_UB is {limit}"),
        NullCommunicator => "is given MPI_COMM_NULL, or something that is no communicator".into(),
        NullDatatype => "is given MPI_DATATYPE_NULL, or something that is no datatype".into(),
        NullWindow => "is given MPI_WIN_NULL, or something that is no window".into(),
        NullOperator => "is given MPI_OP_NULL, or something that is no operator".into(),
        NullRequest => "is given MPI_REQUEST_NULL".into(),
        FreedCommunicator => format!("uses a communicator that {other} has freed"),
        FreedDatatype => format!("uses a datatype that {other} has freed"),
        FreedWindow => format!("uses a window that {other} has freed"),
        UncommittedDatatype => format!("uses the datatype from {other}, which has not been committed"),
        UnfitOperator if limit == 0 => format!("is given {operator}, which it may not use"),
        UnfitOperator => {
            let datatype =
                tables.signatures.get(&SignatureId(limit as u64)).map_or("its datatype", |signature| &signature.name);
            format!("applies {operator} to {datatype}, for which it is not defined")
        }
        NullBuffer => "is given a null buffer for data that exists".into(),
        MisplacedInPlace => "is given MPI_IN_PLACE where it is not allowed".into(),
        NullPointer => "is given a null pointer for a result or a list".into(),
        FreesPredefined => "frees a predefined handle".into(),
        BadWindowSize => format!("is given a size of {value}"),
        BadDisplacementUnit => format!("is given a displacement unit of {value}"),
        BadLockType => format!("is given the lock type {value}"),
        BadColour => format!("is given the colour {value}"),
        ActiveRequest => format!("starts a request that is still active from {other}"),
        OutsideMpi => "comes before MPI_Init or after MPI_Finalize".into(),
        BufferChanged => {
            format!("ends the operation from {other}, whose buffer of {bytes} was changed while it was in flight")
        }
        BufferUnmapped => {
            format!("ends the operation from {other}, whose buffer of {bytes} was freed while it was in flight")
        }
        BufferInUse => {
            format!("uses {bytes} that the pending operation from {other} uses too, and one of the two writes them")
        }
        OutOfScope => format!(
            "comes too late for {other}, which was given a local variable of a function that has since returned"
        ),
        BuffersAlias => format!("is given buffers that have {bytes} in common, and writes one of them"),
        BufferOverlapsItself => format!("writes {bytes} more than once, by its datatype or its displacements"),
        WindowsOverlap => {
            format!("gives a window {bytes} that the window from {other} has too, and the two are not used in turn")
        }
        AttachedTwice => format!("attaches {bytes} that {other} has attached to the window already"),
        OutsideEpoch => format!("has no epoch open for its target, rank {value} of the window"),
        EpochNotOpen => "needs an epoch that is not open".into(),
        EpochStillOpen => format!("comes while the epoch from {other} is still open"),
        TransferUnfenced => format!("comes while {other} still awaits a fence that may complete it"),
        Leaked => format!("has made {} that it never frees, and that pile up unused", counted(value as u64, "object")),
        PilingUp => format!("has made at least {} that pile up unused", counted(value as u64, "object")),
    }
}

pub fn remedy(problem: Problem) -> &'static str {
    match problem {
        Unknown => "Read the trace with the release that recorded it.",
        NegativeCount | BadWindowSize | BadDisplacementUnit => {
            "See how that value is worked out. A product of two ints may have overflowed."
        }
        BadRank | BadRoot => {
            "Ranks count from 0 within the communicator of the call. For a neighbour that does not exist, use MPI_PROC_NULL."
        }
        BadTag => {
            "Keep tags between 0 and MPI_TAG_UB, which may be as low as 32767. Only a receive may have MPI_ANY_TAG."
        }
        NullCommunicator => {
            "Ranks that a split leaves out get MPI_COMM_NULL, and must skip the call. Freeing sets a handle to it too."
        }
        NullDatatype | NullWindow | NullOperator | NullRequest => {
            "See that the handle has been made, and has not been freed or completed since."
        }
        FreedCommunicator | FreedDatatype | FreedWindow => {
            "Free it after its last use. Freeing clears one variable, and not its copies."
        }
        UncommittedDatatype => "Call MPI_Type_commit on it before it is used to move data.",
        UnfitOperator => {
            "Choose an operator that the standard defines for this call and datatype. A reduction can have one of its own, from MPI_Op_create."
        }
        NullBuffer | NullPointer => "Pass memory that exists, or for a status MPI_STATUS_IGNORE.",
        MisplacedInPlace => {
            "MPI_IN_PLACE stands for a collective's send buffer, and for MPI_Scatter's receive buffer. Where there is a root, only that may use it."
        }
        FreesPredefined => "Free only what the program has made.",
        BadLockType => "Pass MPI_LOCK_SHARED or MPI_LOCK_EXCLUSIVE.",
        BadColour => "Pass a colour of 0 or more, or MPI_UNDEFINED.",
        ActiveRequest => "Complete it with MPI_Wait or MPI_Test before it is started again.",
        OutsideMpi => "Move the call between the two. Destructors of global objects run after MPI_Finalize.",
        BufferChanged | BufferUnmapped => {
            "Leave the buffer alone until the operation is complete, or send from a copy. In Fortran, do not pass an array section that \
             is not contiguous."
        }
        BufferInUse => "Complete the first operation before the second begins, or give each a buffer of its own.",
        OutOfScope => {
            "Give MPI memory that outlives the operation or the window, or end that before the function returns."
        }
        BuffersAlias => "Use two buffers, or else MPI_IN_PLACE or MPI_Sendrecv_replace.",
        BufferOverlapsItself => {
            "Check the strides, extents and displacements: what is received may cover each byte once."
        }
        WindowsOverlap => {
            "Give each window memory of its own. The results are undefined once both are accessed at the same time."
        }
        AttachedTwice => "Attach each piece of memory once, or detach it first.",
        OutsideEpoch => {
            "Open one first: with MPI_Win_fence, with MPI_Win_lock on that rank, or with MPI_Win_start on a group that has it."
        }
        EpochNotOpen | EpochStillOpen => {
            "Pair each MPI_Win_lock with MPI_Win_unlock, MPI_Win_start with MPI_Win_complete, and MPI_Win_post with MPI_Win_wait."
        }
        TransferUnfenced => "End the epoch with MPI_Win_fence first, and without MPI_MODE_NOPRECEDE.",
        Leaked | PilingUp => {
            "Free each after its last use, or make it once and keep it. A longer run uses up memory or the library's handles."
        }
    }
}
