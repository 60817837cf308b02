//! Numbers the sampled stacks and the sites in them.

use rankline_trace_format::*;
use rustc_hash::FxHashMap;

use crate::core::images::{self, frame};
use crate::core::sites;

/// Bounds the memory to about 2 MiB. A stack that was forgotten is defined again under a new number.
const MOST_REMEMBERED: usize = 28_000;

#[derive(Default)]
pub struct Stacks {
    /// By the number of the image.
    modules: FxHashMap<usize, ModuleId>,
    sites: FxHashMap<u64, SiteId>,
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
            let site = self.site(frame, definitions);
            Some(*self.stacks.entry((caller, site)).or_insert_with(|| {
                let id = StackId(self.count);
                self.count += 1;
                definitions.push(StackDefinition { id, caller, site }.into());
                id
            }))
        })
    }

    fn site(&mut self, frame: u64, definitions: &mut Vec<Definition>) -> Option<SiteId> {
        let (number, address) = frame::parts(frame)?;
        let image = images::numbered(number)?;
        Some(*self.sites.entry(frame).or_insert_with(|| {
            let module = *self.modules.entry(number).or_insert_with(|| {
                let definition = sites::module_definition(image.path.as_ref(), &image.build_id);
                let id = definition.id;
                definitions.push(definition.into());
                id
            });
            let id = sites::next_site();
            definitions.push(SiteDefinition { id, module, address }.into());
            id
        }))
    }
}
