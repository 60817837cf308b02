//! What a function does, as far as `--check` has to know.

use rankline_trace_format::{CollectiveOp, RmaSyncOp, RmaTransferOp};

/// The three forms of a point-to-point or collective operation.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    Blocking,
    Immediate,
    Persistent,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Purpose {
    #[default]
    Other,
    Send(Form),
    Receive(Form),
    SendReceive(Form),
    ReceiveMatched(Form),
    Probe,
    Collective(CollectiveOp, Form),
    Start,
    Complete,
    Cancel,
    FreeRequest,
    MakeCommunicator,
    FreeCommunicator,
    MakeType(Constructor),
    CommitType,
    NameType,
    FreeType,
    /// It returns datatypes that the program has not described.
    GiveTypes,
    MakeWindow,
    FreeWindow,
    Attach,
    Detach,
    Transfer(RmaTransferOp, Form),
    Synchronise(RmaSyncOp),
    FileAccess,
    Finalise,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Constructor {
    Contiguous,
    Vector(Unit),
    Indexed(Unit),
    IndexedBlock(Unit),
    Struct,
    Subarray,
    Darray,
    Resized,
    Duplicate,
}

/// What a stride or a displacement counts.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Unit {
    Extent,
    Byte,
}
