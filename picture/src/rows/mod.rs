//! Rows down the picture: which are shown and in what order, where each lies, and what it is called.

mod labels;
mod lanes;
mod layout;

pub use labels::{LabelKind, RowLabel};
pub use lanes::{Arrangement, LaneKind, Lanes};
pub use layout::{Band, RowLayout, RowScroll};
