//! Numbers the sampled stacks and the sites in them.

use rankline_trace_format::*;
use rustc_hash::FxHashMap;

use crate::core::sites::FrameSites;

/// Bounds the memory to about 2 MiB. A stack that was forgotten is defined again under a new number.
const MOST_REMEMBERED: usize = 28_000;

#[derive(Default)]
pub struct Stacks {
    frames: FrameSites,
    sites: FxHashMap<u64, Option<SiteId>>,
    stacks: FxHashMap<(Option<StackId>, Option<SiteId>), StackId>,
    count: u32,
}

impl Stacks {
    /// `frames` are innermost first. What is new is added to `definitions`.
    pub fn number(&mut self, frames: &[u64], definitions: &mut Vec<Definition>) -> Option<StackId> {
        if self.stacks.len() > MOST_REMEMBERED {
            self.stacks.clear();
        }
        if self.sites.len() > MOST_REMEMBERED {
            self.sites.clear();
        }
        frames.iter().rev().fold(None, |caller, &frame| {
            let define = || self.frames.define(frame, None, |definition| definitions.push(definition));
            let site = *self.sites.entry(frame).or_insert_with(define);
            Some(*self.stacks.entry((caller, site)).or_insert_with(|| {
                let id = StackId(self.count);
                self.count += 1;
                definitions.push(StackDefinition { id, caller, site }.into());
                id
            }))
        })
    }
}
