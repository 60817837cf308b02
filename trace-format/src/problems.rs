//! The enumerations in the events of `--check`.

use crate::kinds::open_enums;
use crate::word::Word;

open_enums! {
    /// That of a reduction.
    Operator {
        None = 0 "no operator",
        Max = 1 "MPI_MAX",
        Min = 2 "MPI_MIN",
        Sum = 3 "MPI_SUM",
        Prod = 4 "MPI_PROD",
        Land = 5 "MPI_LAND",
        Band = 6 "MPI_BAND",
        Lor = 7 "MPI_LOR",
        Bor = 8 "MPI_BOR",
        Lxor = 9 "MPI_LXOR",
        Bxor = 10 "MPI_BXOR",
        Minloc = 11 "MPI_MINLOC",
        Maxloc = 12 "MPI_MAXLOC",
        Replace = 13 "MPI_REPLACE",
        NoOp = 14 "MPI_NO_OP",
        User = 15 "an operator of the program's",
    }

    /// What a `Misuse` event says. Unless a comment says otherwise, its `value` is the argument or a number of bytes.
    Problem {
        Unknown = 0 "unknown",
        NegativeCount = 1 "negative_count",
        /// For these two, `limit` is the size of the group.
        BadRank = 2 "bad_rank",
        BadRoot = 3 "bad_root",
        /// `limit` is the largest tag, unless this one is negative.
        BadTag = 4 "bad_tag",
        NullCommunicator = 5 "null_communicator",
        /// Here and for the other freed handles, the other call has freed it.
        FreedCommunicator = 6 "freed_communicator",
        NullDatatype = 7 "null_datatype",
        FreedDatatype = 8 "freed_datatype",
        /// The other call has made it.
        UncommittedDatatype = 9 "uncommitted_datatype",
        NullWindow = 10 "null_window",
        FreedWindow = 11 "freed_window",
        NullOperator = 12 "null_operator",
        /// `value` is an [`Operator`], and `limit` the signature that it does not apply to, or 0 where the call forbids it.
        UnfitOperator = 13 "unfit_operator",
        NullBuffer = 14 "null_buffer",
        MisplacedInPlace = 15 "misplaced_in_place",
        NullPointer = 16 "null_pointer",
        FreesPredefined = 17 "frees_predefined",
        BadWindowSize = 18 "bad_window_size",
        BadDisplacementUnit = 19 "bad_displacement_unit",
        BadLockType = 20 "bad_lock_type",
        BadColour = 21 "bad_colour",
        NullRequest = 22 "null_request",
        /// The other call has started it.
        ActiveRequest = 23 "active_request",
        OutsideMpi = 24 "outside_mpi",
        /// For these three, the other call has begun the operation that owns the buffer.
        BufferChanged = 25 "buffer_changed",
        BufferUnmapped = 26 "buffer_unmapped",
        BufferInUse = 27 "buffer_in_use",
        BuffersAlias = 28 "buffers_alias",
        BufferOverlapsItself = 29 "buffer_overlaps_itself",
        /// For these two, the other call has given the memory first.
        WindowsOverlap = 30 "windows_overlap",
        AttachedTwice = 31 "attached_twice",
        /// `value` is the target.
        OutsideEpoch = 32 "outside_epoch",
        EpochNotOpen = 33 "epoch_not_open",
        /// The other call has opened it.
        EpochStillOpen = 34 "epoch_still_open",
        /// The other call is the first transfer that no fence has ended.
        TransferUnfenced = 35 "transfer_unfenced",
        /// `value` of the objects that the other call has made are neither used nor freed once `MPI_Finalize` returns.
        Leaked = 36 "leaked",
        /// The same earlier on. It counts only if the process never gets that far.
        PilingUp = 37 "piling_up",
        /// The other call was given memory on the stack of a function that has returned.
        OutOfScope = 38 "out_of_scope",
    }
}
