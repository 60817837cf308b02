//! Aligns the clocks of all hosts. It estimates each one's offset and drift from collectives and messages, and then
//! corrects it until no message is received before it is sent.

mod align;
mod bounds;
mod constraints;
mod curve;
mod estimate;

pub(crate) use align::{align, unaligned};
pub(crate) use curve::median;
