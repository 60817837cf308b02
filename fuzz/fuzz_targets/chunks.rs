#![no_main]

#[path = "../../analysis/tests/queries/mutation.rs"]
mod mutation;

libfuzzer_sys::fuzz_target!(|changes: &[u8]| {
    mutation::try_changed_sample(rankline_analysis::format::ChunkKind::Events, changes);
});
