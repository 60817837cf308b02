//! The panels that are no charts.

mod about;
mod bookmarks;
mod details;
mod facts;
mod filters;

pub use self::about::about;
pub use self::bookmarks::bookmarks;
pub use self::details::details;
pub use self::filters::filters;
