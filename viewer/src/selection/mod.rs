//! What is selected, how it is found, and who its partners are.

mod cause;
mod find;
mod partners;
mod samples;
mod selector;
mod values;

pub use cause::{Cause, Explainer, Explanation, wait_in};
pub use partners::MOST_MESSAGES;
pub use samples::{Sampled, sample_at};
pub use selector::{News, Selector, Then};
pub use values::{Pick, Question, Selection, Subject};
