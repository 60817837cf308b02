//! With whom some rows exchange messages.

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use rankline_trace_format::{Nanos, Rank, TimeRange};

use super::messages::{MessageFilter, messages};
use crate::catalog::RowSet;
use crate::error::Result;
use crate::matching::Message;
use crate::progress::Progress;
use crate::trace::Trace;

/// The messages to one rank, or from it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Partner {
    pub rank: Rank,
    pub is_receiver: bool,
    pub count: u64,
    pub bytes: u128,
    /// The one whose end on the rows is nearest to the moment that was asked about.
    pub nearest: Message,
}

/// The ranks that `rows` send to and receive from in `range`, those with the most bytes first.
pub fn partners(
    trace: &Trace,
    filter: &MessageFilter,
    rows: &RowSet,
    range: TimeRange,
    moment: Nanos,
    progress: &Progress,
) -> Result<Vec<Partner>> {
    let mut partners = BTreeMap::new();
    messages(trace, filter, rows, range, |message| {
        for (own, other, is_receiver) in
            [(message.sender, message.receiver, true), (message.receiver, message.sender, false)]
        {
            let time = |message: &Message| if is_receiver { message.sent } else { message.received };
            if rows.contains(own) && range.contains(time(&message)) {
                let rank = trace.row(other).rank;
                let first = Partner { rank, is_receiver, count: 0, bytes: 0, nearest: message };
                let partner = partners.entry((rank, is_receiver)).or_insert(first);
                partner.count += 1;
                partner.bytes += u128::from(message.bytes);
                partner.nearest =
                    std::cmp::min_by_key(partner.nearest, message, |one| (time(one).0.abs_diff(moment.0), *one));
            }
        }
        if progress.check().is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    })?;
    progress.check()?;
    let mut partners: Vec<Partner> = partners.into_values().collect();
    partners.sort_by_key(|partner| std::cmp::Reverse(partner.bytes));
    Ok(partners)
}
