//! What is known of each datatype, and the calls that commit, name and free one.

use std::sync::Arc;

use rankline_mpi_abi::{Extents, Handle, Library};
use rankline_trace_format::{Elements, Operator, Problem, SignatureId};
use rustc_hash::FxHashMap;

use super::inspection::{Inspection, Process};
use super::layout::{Block, Layout};
use super::objects::Objects;
use super::signatures::{self, Signatures};
use crate::adapters::mpi::parameters::{NamedArguments, Parameter};

#[derive(Clone, Default)]
pub struct Datatype {
    pub signature: Elements,
    pub layout: Option<Arc<Layout>>,
    pub extents: Extents,
    /// For a predefined one, its name and its group.
    pub predefined: Option<(SignatureId, Group)>,
}

/// The groups by which the standard says what an operator applies to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Group {
    Floating,
    Complex,
    Logical,
    Pair,
    /// Integers, and the bytes and characters that every library treats like them.
    Other,
}

impl Group {
    fn of(name: &str) -> Self {
        match name {
            _ if signatures::pair_named(name).is_some() => Self::Pair,
            _ if name.contains("COMPLEX") => Self::Complex,
            _ if name.contains("LOGICAL") || name.ends_with("_BOOL") => Self::Logical,
            _ if ["FLOAT", "DOUBLE", "REAL"].iter().any(|word| name.contains(word)) => Self::Floating,
            _ => Self::Other,
        }
    }
}

impl Datatype {
    pub fn elements(&self, count: u64) -> Elements {
        signatures::repeated(self.signature, count)
    }

    /// `count` of it in a row, from `offset` bytes on.
    pub fn block(&self, offset: i64, count: u64) -> Option<Block> {
        Some(Block { offset, count, stride: self.extents.extent, layout: self.layout.clone()? })
    }

    /// Its name, if it is predefined and `operator` is not defined for it.
    pub fn refusing(&self, operator: Operator) -> Option<SignatureId> {
        use Operator::*;
        let (name, group) = self.predefined?;
        let applies = match operator {
            Max | Min => matches!(group, Group::Floating | Group::Other),
            Sum | Prod => matches!(group, Group::Floating | Group::Complex | Group::Other),
            Land | Lor | Lxor => matches!(group, Group::Logical | Group::Other),
            Band | Bor | Bxor => group == Group::Other,
            Minloc | Maxloc => group == Group::Pair,
            _ => true,
        };
        (!applies).then_some(name)
    }
}

pub struct Derived {
    pub datatype: Arc<Datatype>,
    pub is_committed: bool,
}

#[derive(Default)]
pub struct Datatypes {
    pub derived: Objects<Derived>,
    predefined: FxHashMap<Handle, Arc<Datatype>>,
    pub signatures: Signatures,
    /// It has no elements.
    pub empty: Arc<Datatype>,
}

impl Datatypes {
    /// For a handle that the program passes as a live one.
    pub fn describe(&mut self, mpi: &Library, handle: Handle) -> Option<Arc<Datatype>> {
        if let Some(known) = self.predefined.get(&handle) {
            return Some(known.clone());
        }
        if let Some(object) = self.derived.get(handle) {
            return Some(object.value.datatype.clone());
        }
        // SAFETY: the library is about to follow the same handle.
        let (extents, name) = unsafe { (mpi.extents(handle)?, mpi.predefined_name(handle)) };
        let Extents { size, true_start, true_extent, .. } = extents;
        let layout =
            (size == 0 || size as i64 == true_extent).then(|| Layout::dense(true_start..true_start + size as i64));
        let signature = name.as_ref().map_or(signatures::UNKNOWN, |name| self.signatures.of_predefined(name));
        let predefined = name.map(|name| (self.signatures.named(&name), Group::of(&name)));
        // `MPI_LB` and `MPI_UB` are no elements.
        let signature = signatures::repeated(signature, (size > 0).into());
        let datatype = Arc::new(Datatype { signature, layout, extents, predefined });
        // The handle of any other may come to stand for something else unseen.
        if predefined.is_some() {
            self.predefined.insert(handle, datatype.clone());
        }
        Some(datatype)
    }
}

impl Process {
    /// A library may return the program's own handle, which must then be freed once more.
    pub fn forget_given_types(&mut self, mpi: &Library, arguments: NamedArguments) {
        let count = if arguments.has(Parameter::Count) { arguments.int(Parameter::Count).max(0) as usize } else { 1 };
        for parameter in [Parameter::Datatype, Parameter::NewType].into_iter().filter(|&it| arguments.has(it)) {
            (0..count)
                .for_each(|index| _ = self.datatypes.derived.forget(arguments.handle_in(&mpi.abi, parameter, index)));
        }
    }
}

impl Inspection<'_, '_> {
    pub fn commit_type(&mut self) -> Option<()> {
        let handle = self.call.handle_in(Parameter::Datatype, 0);
        self.live_datatype(handle)?;
        self.process.datatypes.derived.get(handle)?.value.is_committed = true;
        Some(())
    }

    /// A predefined one is learnt while it has the standard's name.
    pub fn name_type(&mut self) -> Option<()> {
        let handle = self.call.handle(Parameter::Datatype);
        self.live_datatype(handle)?;
        self.process.datatypes.describe(self.call.mpi, handle).map(drop)
    }

    pub fn free_type(&mut self) -> Option<()> {
        let handle = self.call.handle_in(Parameter::Datatype, 0);
        self.live_datatype(handle)?;
        let is_predefined = self.process.datatypes.describe(self.call.mpi, handle)?.predefined.is_some();
        self.require(!is_predefined, Problem::FreesPredefined, 0)?;
        let place = self.place();
        self.process.datatypes.derived.free(handle, place);
        self.call.thread.mpi.check.freed = Some(handle);
        Some(())
    }
}
