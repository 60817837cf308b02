//! What a row's calls would still depend on with an ideal network. There is one for each message, so they are kept as
//! differences, in about six bytes.

use rankline_trace_format::varint;

use crate::catalog::RowId;
use crate::matching::Moment;

/// The order is that in which a call's are met.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Need {
    /// Before the call, the row arrives at a collective, with this much time outside MPI behind it.
    Arrive { gathering: u32, outside: u64 },
    /// The call cannot end before another row has come so far.
    After { row: RowId, moment: Moment },
    /// The call cannot end before all have arrived.
    Gathered { gathering: u32 },
}

/// A need, and the number of its call.
pub(super) type CallNeed = (u32, Need);

/// The last values read or written.
#[derive(Clone, Copy, Default)]
pub(super) struct NeedCursor {
    offset: usize,
    call: u32,
    gathering: u32,
    outside: u64,
}

#[derive(Default)]
pub(super) struct Needs(Box<[u8]>);

impl Needs {
    /// Adds `more` to those of `own`, and leaves it empty.
    pub fn add(&mut self, own: RowId, more: &mut Vec<CallNeed>) {
        more.extend(self.iter(own));
        more.sort_by_key(|&(call, need)| (call, !matches!(need, Need::Arrive { .. })));
        let (mut bytes, mut last) = (Vec::with_capacity(8 * more.len()), NeedCursor::default());
        let out = &mut bytes;
        let put_u32 =
            |out: &mut Vec<u8>, value: u32, base: u32| varint::put_signed(out, i64::from(value) - i64::from(base));
        for (call, need) in more.drain(..) {
            let step = u64::from(call - std::mem::replace(&mut last.call, call)) << 2;
            let (kind, gathering, outside) = match need {
                Need::Arrive { gathering, outside } => (0, Some(gathering), Some(outside)),
                Need::After { moment, .. } => (1, None, Some(moment.outside)),
                Need::Gathered { gathering } => (2, Some(gathering), None),
            };
            varint::put(out, step | kind);
            if let Some(gathering) = gathering {
                put_u32(out, gathering, std::mem::replace(&mut last.gathering, gathering));
            }
            if let Some(outside) = outside {
                varint::put_signed(out, outside.wrapping_sub(std::mem::replace(&mut last.outside, outside)) as i64);
            }
            if let Need::After { row, moment } = need {
                put_u32(out, row.0, own.0);
                put_u32(out, moment.calls, call);
            }
        }
        self.0 = bytes.as_slice().into();
    }

    #[inline]
    pub fn next(&self, own: RowId, last: &mut NeedCursor) -> Option<CallNeed> {
        let input = &mut &self.0[last.offset..];
        let take_u32 = |input: &mut &[u8], base: u32| Some(base.wrapping_add(varint::take_signed(input)? as u32));
        let head = varint::take(input)?;
        last.call += (head >> 2) as u32;
        if head & 3 != 1 {
            last.gathering = take_u32(input, last.gathering)?;
        }
        if head & 3 != 2 {
            last.outside = last.outside.wrapping_add_signed(varint::take_signed(input)?);
        }
        let NeedCursor { call, gathering, outside, .. } = *last;
        let need = match head & 3 {
            0 => Need::Arrive { gathering, outside },
            1 => Need::After {
                row: RowId(take_u32(input, own.0)?),
                moment: Moment { outside, calls: take_u32(input, call)? },
            },
            _ => Need::Gathered { gathering },
        };
        last.offset = self.0.len() - input.len();
        Some((call, need))
    }

    pub fn iter(&self, own: RowId) -> impl Iterator<Item = CallNeed> + '_ {
        let mut cursor = NeedCursor::default();
        std::iter::from_fn(move || self.next(own, &mut cursor))
    }
}
