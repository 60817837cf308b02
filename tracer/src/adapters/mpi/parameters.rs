//! MPI's arguments by name. Each row of `functions.rs` lists a function's parameters, and handlers ask for them by name.

use rankline_mpi_abi::{Abi, Handle};

use crate::binding::Arguments;

/// The parameters that the tracer reads, as the standard names them. An array of them has the name of one element.
#[derive(Clone, Copy)]
pub enum Parameter {
    Buf,
    Count,
    Datatype,
    Partitions,
    Dest,
    Source,
    Tag,
    Comm,
    Request,
    Status,
    Message,
    Flag,
    Index,
    OutCount,

    SendBuf,
    SendCount,
    SendDispls,
    SendType,
    SendTag,
    RecvBuf,
    RecvCount,
    RecvDispls,
    RecvType,
    RecvTag,
    Root,

    Win,
    TargetRank,
    TargetDisp,
    TargetCount,
    TargetType,
    CompareBuf,
    ResultBuf,
    ResultCount,
    ResultType,
    Op,
    LockType,
    Group,
    Assert,
    Size,
    DispUnit,

    BlockLength,
    Stride,
    Displs,
    Sizes,
    Subsizes,
    Starts,
    Order,
    NewType,

    File,
    Name,
    NewComm,
    Color,
    StringTag,
    Session,
    ErrorCode,
    Level,
    Command,
    Argv,
    Info,
}

const PARAMETERS: usize = Parameter::Info as usize + 1;
const ABSENT: u8 = u8::MAX;

/// The position of each parameter of one function.
#[derive(Clone, Copy)]
pub struct Signature {
    positions: [u8; PARAMETERS],
    len: u8,
}

impl Signature {
    pub const EMPTY: Self = Self { positions: [ABSENT; PARAMETERS], len: 0 };

    /// With one more parameter, which is `None` if the tracer does not read it.
    pub const fn then(mut self, parameter: Option<Parameter>) -> Self {
        if let Some(parameter) = parameter {
            assert!(self.positions[parameter as usize] == ABSENT, "a parameter is listed twice");
            self.positions[parameter as usize] = self.len;
        }
        self.len += 1;
        self
    }
}

/// The [`Signature`] of a list such as `(_, Count, Datatype)`.
macro_rules! signature {
    (@one _) => { None };
    (@one $parameter:ident) => { Some($crate::adapters::mpi::parameters::Parameter::$parameter) };
    (($($parameter:tt),*)) => {
        $crate::adapters::mpi::parameters::Signature::EMPTY$(.then(signature!(@one $parameter)))*
    };
}
pub(super) use signature;

/// The arguments of one call. The methods are those of [`Arguments`].
#[derive(Clone, Copy)]
pub struct NamedArguments {
    pub values: Arguments,
    pub signature: &'static Signature,
}

impl NamedArguments {
    #[inline(always)]
    pub fn has(self, parameter: Parameter) -> bool {
        self.signature.positions[parameter as usize] != ABSENT
    }

    #[inline(always)]
    fn position(self, parameter: Parameter) -> usize {
        assert!(self.has(parameter), "a handler reads a parameter that its function does not list");
        self.signature.positions[parameter as usize].into()
    }

    #[inline(always)]
    pub fn word(self, parameter: Parameter) -> usize {
        self.values.word(self.position(parameter))
    }

    #[inline(always)]
    pub fn int(self, parameter: Parameter) -> i32 {
        self.values.int(self.position(parameter))
    }

    #[inline(always)]
    pub fn replace(self, parameter: Parameter, word: usize) {
        self.values.replace(self.position(parameter), word);
    }

    #[inline(always)]
    pub fn element<T: Copy + Default>(self, parameter: Parameter, index: usize) -> T {
        self.values.element(self.position(parameter), index)
    }

    /// Element `index` of the array of handles that an argument points to.
    #[inline(always)]
    pub fn handle_in(self, layout: &Abi, parameter: Parameter, index: usize) -> Handle {
        match self.word(parameter) {
            0 => Handle(0),
            // SAFETY: the table names an argument that points to handles, and the library reads as many.
            array => unsafe { layout.handle_at(array, index) },
        }
    }

    /// The `int` that the call has stored through a pointer.
    #[inline(always)]
    pub fn output(self, parameter: Parameter) -> i32 {
        self.element(parameter, 0)
    }

    pub fn text(self, parameter: Parameter) -> String {
        self.values.text(self.position(parameter))
    }
}
