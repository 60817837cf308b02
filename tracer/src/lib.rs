//! The library that Rankline preloads into a program. `book/src/tracer.md` describes how it works.
//!
//! Nothing happens in a process until it makes a call that is recorded, so shells and launchers stay untouched.
//!
//! The layers are `core`, `writer`, `binding`, `adapters`, `process` and `start`. Each uses only those before it.

mod adapters;
mod binding;
mod core;
mod process;
mod start;
mod writer;
