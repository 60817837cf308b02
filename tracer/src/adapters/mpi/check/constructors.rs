//! Works out a new datatype's signature and layout from the arguments that made it.

use std::sync::Arc;

use rankline_trace_format::{Elements, Problem};

use super::datatypes::{Datatype, Derived};
use super::inspection::Inspection;
use super::layout::{Block, Layout};
use super::signatures;
use crate::adapters::mpi::call::Call;
use crate::adapters::mpi::parameters::Parameter;
use crate::adapters::mpi::purpose::{Constructor, Unit};

/// In bytes.
fn displacement(call: &Call, index: usize, unit: Unit, old: &Datatype) -> Option<i64> {
    match unit {
        Unit::Byte => Some(call.arguments.element(Parameter::Displs, index)),
        Unit::Extent => call.signed_count_in(Parameter::Displs, index).checked_mul(old.extents.extent),
    }
}

fn subarray(call: &Call, is_c_order: bool, old: &Datatype) -> Option<Arc<Layout>> {
    let (dimensions, mut layout, mut stride) =
        (call.int(Parameter::Count) as usize, old.layout.clone()?, old.extents.extent);
    // From the dimension whose elements are adjacent.
    for dimension in (0..dimensions).map(|step| if is_c_order { dimensions - 1 - step } else { step }) {
        let offset = call.signed_count_in(Parameter::Starts, dimension).checked_mul(stride)?;
        layout =
            Layout::of(vec![Block { offset, count: call.count_in(Parameter::Subsizes, dimension), stride, layout }])?;
        stride = stride.checked_mul(call.signed_count_in(Parameter::Sizes, dimension))?;
    }
    Some(layout)
}

impl Inspection<'_, '_> {
    pub fn before_making_type(&mut self, constructor: Constructor) -> Option<()> {
        let arguments = self.call.arguments;
        if constructor != Constructor::Struct {
            self.live_datatype(self.call.handle(Parameter::Datatype))?;
        }
        let count = match constructor {
            Constructor::Subarray => self.count(arguments.int(Parameter::Count).into())?,
            _ => arguments.has(Parameter::Count).then(|| self.count(self.call.signed_count(Parameter::Count)))??,
        };
        if count > 0 && arguments.has(Parameter::Displs) {
            self.require(arguments.word(Parameter::Displs) != 0, Problem::NullPointer, 0)?;
        }
        match constructor {
            Constructor::Vector(_) | Constructor::IndexedBlock(_) => {
                self.count(self.call.signed_count(Parameter::BlockLength)).map(drop)
            }
            Constructor::Indexed(_) | Constructor::Struct => (0..count as usize).try_for_each(|index| {
                self.require(arguments.word(Parameter::BlockLength) != 0, Problem::NullPointer, 0)?;
                let length = self.count(self.call.signed_count_in(Parameter::BlockLength, index))?;
                if constructor == Constructor::Struct && length > 0 {
                    self.live_datatype(self.call.handle_in(Parameter::Datatype, index))?;
                }
                Some(())
            }),
            _ => Some(()),
        }
    }

    pub fn after_making_type(&mut self, constructor: Constructor) {
        let handle = self.call.handle_in(Parameter::NewType, 0);
        let is_committed = constructor == Constructor::Duplicate && {
            let old = self.process.datatypes.derived.get(self.call.handle(Parameter::Datatype));
            old.is_none_or(|old| old.value.is_committed)
        };
        match self.new_type(constructor) {
            Some(datatype) => {
                let place = self.place();
                self.process.datatypes.derived.add(handle, place, Derived { datatype: datatype.into(), is_committed });
                self.survey_if_due();
            }
            None => drop(self.process.datatypes.derived.forget(handle)),
        }
    }

    fn new_type(&mut self, constructor: Constructor) -> Option<Datatype> {
        // SAFETY: the library has just made it.
        let extents = unsafe { self.call.mpi.extents(self.call.handle_in(Parameter::NewType, 0)) }?;
        let (signature, layout) = if constructor == Constructor::Struct {
            self.new_struct()?
        } else {
            let old = self.old_type(self.call.handle(Parameter::Datatype))?;
            let copies = extents.size.checked_div(old.extents.size).unwrap_or(0);
            (signatures::repeated(old.signature, copies), self.layout_from(constructor, &old))
        };
        Some(Datatype { signature, layout, extents, predefined: None })
    }

    /// A library may have accepted one that is null or freed.
    fn old_type(&mut self, handle: rankline_mpi_abi::Handle) -> Option<Arc<Datatype>> {
        let (mpi, datatypes) = (self.call.mpi, &mut self.process.datatypes);
        let is_live = mpi.could_be_live(handle, mpi.abi.datatype_null) && datatypes.derived.freed_at(handle).is_none();
        is_live.then(|| datatypes.describe(mpi, handle))?
    }

    fn new_struct(&mut self) -> Option<(Elements, Option<Arc<Layout>>)> {
        let (mut parts, mut blocks) = (Vec::new(), Vec::new());
        for index in 0..self.call.count(Parameter::Count) as usize {
            let length @ 1.. = self.call.count_in(Parameter::BlockLength, index) else { continue };
            let old = self.old_type(self.call.handle_in(Parameter::Datatype, index))?;
            parts.push(old.elements(length));
            blocks.push(old.block(self.call.arguments.element(Parameter::Displs, index), length));
        }
        let layout = blocks.into_iter().collect::<Option<_>>().and_then(Layout::of);
        Some((self.process.datatypes.signatures.of_sequence(parts), layout))
    }

    fn layout_from(&self, constructor: Constructor, old: &Datatype) -> Option<Arc<Layout>> {
        let call = &*self.call;
        let indexed = |unit, length: &dyn Fn(usize) -> u64| {
            let block = |index| old.block(displacement(call, index, unit, old)?, length(index));
            Layout::of((0..call.count(Parameter::Count) as usize).map(block).collect::<Option<_>>()?)
        };
        match constructor {
            Constructor::Contiguous => Layout::of(vec![old.block(0, call.count(Parameter::Count))?]),
            Constructor::Vector(unit) => {
                let stride = match unit {
                    Unit::Byte => call.arguments.word(Parameter::Stride) as i64,
                    Unit::Extent => call.signed_count(Parameter::Stride).checked_mul(old.extents.extent)?,
                };
                let layout = Layout::of(vec![old.block(0, call.count(Parameter::BlockLength))?])?;
                Layout::of(vec![Block { offset: 0, count: call.count(Parameter::Count), stride, layout }])
            }
            Constructor::Indexed(unit) => indexed(unit, &|index| call.count_in(Parameter::BlockLength, index)),
            Constructor::IndexedBlock(unit) => indexed(unit, &|_| call.count(Parameter::BlockLength)),
            Constructor::Subarray => subarray(call, call.int(Parameter::Order) == self.constants.order_c, old),
            Constructor::Resized | Constructor::Duplicate => old.layout.clone(),
            Constructor::Darray | Constructor::Struct => None,
        }
    }
}
