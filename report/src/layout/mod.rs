//! The parts of a report, set as plain lines or as HTML. The templates escape all that is put into them.

pub mod html;
pub mod plots;
pub mod section;

pub fn percent(fraction: f64) -> String {
    format!("{:.1}%", 100.0 * fraction)
}
