//! Pictures through the real command, the window through egui's test harness, and some paths in a real window and a real browser.

#[cfg(feature = "window")]
mod browser;
#[cfg(feature = "window")]
mod causes;
#[cfg(feature = "window")]
mod charts;
#[cfg(feature = "window")]
mod comparing;
#[cfg(feature = "window")]
mod devices;
#[cfg(feature = "window")]
mod finish;
#[cfg(feature = "window")]
mod measures;
#[cfg(feature = "window")]
mod real_window;
mod render;
#[cfg(feature = "window")]
mod running;
#[path = "../code/sampled.rs"]
mod sampled;
#[cfg(feature = "window")]
mod samples;
#[cfg(feature = "window")]
mod server;
#[cfg(feature = "window")]
mod steps;
#[path = "../convert/synthetic.rs"]
#[allow(dead_code)]
mod synthetic;
#[cfg(feature = "window")]
mod timeline;
mod traces;
mod truth;
#[cfg(feature = "window")]
mod user;
#[cfg(feature = "window")]
mod work;
