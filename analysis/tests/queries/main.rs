//! Every query beside a naive scan, on seeded random traces: whole, paused and damaged.

mod account;
mod causes;
mod clocks;
mod damage;
mod diagnosis;
mod distributed;
mod hangs;
mod index;
mod messages;
mod mutation;
mod naive;
mod paper;
mod polls;
mod random;
mod refusals;
mod regions;
mod script;
mod shared_files;
mod stretches;
mod summaries;
mod waits;
