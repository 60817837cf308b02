//! What a row's calls would still depend on with an ideal network. There is one for each message, so they are kept as
//! differences, in about six bytes.

use rankline_trace_format::varint;

use crate::catalog::RowId;
use crate::matching::Moment;

/// The order is that in which a call's are met.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Dependency {
    /// Before the call, the row arrives at a collective, with this much time outside MPI behind it.
    Arrive { instance: u32, outside: u64 },
    /// The call cannot end before another row has come so far.
    After { row: RowId, moment: Moment },
    /// The call cannot end before all have arrived.
    Gathered { instance: u32 },
}

/// A need, and the number of its call.
pub(super) type CallNeed = (u32, Dependency);

/// The last values read or written.
#[derive(Clone, Copy, Default)]
pub(super) struct DependencyCursor {
    offset: usize,
    call: u32,
    instance: u32,
    outside: u64,
}

#[derive(Default)]
pub(super) struct Dependencies(Box<[u8]>);

impl Dependencies {
    /// Adds `more` to those of `own`, and leaves it empty.
    pub fn add(&mut self, own: RowId, more: &mut Vec<CallNeed>) {
        more.extend(self.iter(own));
        more.sort_by_key(|&(call, need)| (call, !matches!(need, Dependency::Arrive { .. })));
        let (mut bytes, mut last) = (Vec::with_capacity(8 * more.len()), DependencyCursor::default());
        let out = &mut bytes;
        let put_u32 =
            |out: &mut Vec<u8>, value: u32, base: u32| varint::put_signed(out, i64::from(value) - i64::from(base));
        for (call, need) in more.drain(..) {
            let step = u64::from(call - std::mem::replace(&mut last.call, call)) << 2;
            let (kind, instance, outside) = match need {
                Dependency::Arrive { instance, outside } => (0, Some(instance), Some(outside)),
                Dependency::After { moment, .. } => (1, None, Some(moment.outside)),
                Dependency::Gathered { instance } => (2, Some(instance), None),
            };
            varint::put(out, step | kind);
            if let Some(instance) = instance {
                put_u32(out, instance, std::mem::replace(&mut last.instance, instance));
            }
            if let Some(outside) = outside {
                varint::put_signed(out, outside.wrapping_sub(std::mem::replace(&mut last.outside, outside)) as i64);
            }
            if let Dependency::After { row, moment } = need {
                put_u32(out, row.0, own.0);
                put_u32(out, moment.calls, call);
            }
        }
        self.0 = bytes.as_slice().into();
    }

    #[inline]
    pub fn next(&self, own: RowId, last: &mut DependencyCursor) -> Option<CallNeed> {
        let input = &mut &self.0[last.offset..];
        let take_u32 = |input: &mut &[u8], base: u32| Some(base.wrapping_add(varint::take_signed(input)? as u32));
        let head = varint::take(input)?;
        last.call += (head >> 2) as u32;
        if head & 3 != 1 {
            last.instance = take_u32(input, last.instance)?;
        }
        if head & 3 != 2 {
            last.outside = last.outside.wrapping_add_signed(varint::take_signed(input)?);
        }
        let DependencyCursor { call, instance, outside, .. } = *last;
        let need = match head & 3 {
            0 => Dependency::Arrive { instance, outside },
            1 => Dependency::After {
                row: RowId(take_u32(input, own.0)?),
                moment: Moment { outside, calls: take_u32(input, call)? },
            },
            _ => Dependency::Gathered { instance },
        };
        last.offset = self.0.len() - input.len();
        Some((call, need))
    }

    pub fn iter(&self, own: RowId) -> impl Iterator<Item = CallNeed> + '_ {
        let mut cursor = DependencyCursor::default();
        std::iter::from_fn(move || self.next(own, &mut cursor))
    }
}
