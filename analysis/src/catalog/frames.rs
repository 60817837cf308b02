//! The sampled call stacks of all processes as one tree, with a frame for each function, inlined or not.

use rankline_trace_format::{SiteId, StackDefinition, StackId};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::id_map::IdMap;
use super::sites::{Site, SiteResolver, base_name};
use super::tables::{Interner, Tables};

/// Libraries that start a program or a thread. Their frames would put every function at a depth of its own.
const STARTERS: [&str; 6] = ["libc.so", "libc-2", "libpthread", "libgomp", "libomp", "libiomp"];
const TRACER: &str = "librankline";

/// A position in [`Tables::functions`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct FunctionId(pub u32);

/// A function that samples were taken in. All of a module's code of which nothing is known is one function.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Function {
    pub name: String,
    pub module: String,
}

/// One function at one instruction. A sample's [`StackId`] is the position of its innermost frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Frame {
    /// An earlier frame.
    pub caller: Option<StackId>,
    pub function: FunctionId,
    pub site: Option<SiteId>,
    /// Which of the site's [`Site::locations`] it is.
    pub inlining: u32,
}

impl Tables {
    pub fn function(&self, id: FunctionId) -> &Function {
        &self.functions[id.0 as usize]
    }

    /// Innermost first.
    pub fn frames_of(&self, stack: StackId) -> impl Iterator<Item = &Frame> + Clone {
        let frame = |id: StackId| &self.frames[id.0 as usize];
        std::iter::successors(Some(frame(stack)), move |callee| callee.caller.map(frame))
    }

    /// The frame that is `depth` from the outermost, or the innermost of a shorter stack.
    pub fn frame_at(&self, stack: StackId, depth: u32) -> &Frame {
        let outward = (self.frames_of(stack).count() - 1).saturating_sub(depth as usize);
        self.frames_of(stack).nth(outward).expect("it was counted")
    }

    /// The frame's source file and line, if they are known.
    pub fn line_of(&self, frame: &Frame) -> Option<(&str, u32)> {
        self.sites[frame.site?.0 as usize].line(frame.inlining as usize)
    }

    pub(super) fn has_consistent_frames(&self) -> bool {
        self.frames.iter().zip(0..).all(|(frame, position)| {
            frame.caller.is_none_or(|caller| caller.0 < position)
                && (frame.function.0 as usize) < self.functions.len()
                && frame.site.is_none_or(|site| (site.0 as usize) < self.sites.len())
        })
    }
}

/// What a stack of one process became.
#[derive(Clone, Copy)]
struct Placed {
    innermost: StackId,
    /// The frame that its callees hang from.
    as_caller: Option<StackId>,
}

#[derive(Default)]
pub(super) struct FrameBuilder {
    frames: Vec<Frame>,
    functions: Interner<Function>,
    placed: FxHashMap<(Option<StackId>, Option<SiteId>), Placed>,
}

impl FrameBuilder {
    pub fn add(&mut self, mut stacks: Vec<&StackDefinition>, site_map: &IdMap, sites: &SiteResolver) -> IdMap {
        stacks.sort_by_key(|stack| stack.id);
        let mut own: FxHashMap<StackId, Placed> = FxHashMap::default();
        for stack in stacks {
            let caller = stack.caller.and_then(|caller| {
                own.get(&caller).copied().unwrap_or_else(|| self.place(None, None, sites)).as_caller
            });
            let site = stack.site.and_then(|site| site_map.get(site.0)).map(SiteId);
            own.insert(stack.id, self.place(caller, site, sites));
        }
        IdMap::new(own.into_iter().map(|(id, placed)| (id.0, placed.innermost.0)).collect())
    }

    fn place(&mut self, caller: Option<StackId>, site: Option<SiteId>, sites: &SiteResolver) -> Placed {
        if let Some(&placed) = self.placed.get(&(caller, site)) {
            return placed;
        }
        let found: Option<&Site> = site.map(|site| sites.site(site.0));
        let (module, locations) = found.map_or(("", &[][..]), |site| (&site.module, &site.locations));
        let name_of = |inlining: usize| locations.get(inlining).map_or("", |location| &location.function);
        let outer = caller.filter(|_| !name_of(0).starts_with("__libc_start_main"));
        let mut innermost = outer;
        for inlining in (0..locations.len().max(1)).rev() {
            let name = found.map_or("(unknown code)".into(), |site| site.function(inlining));
            let function = FunctionId(self.functions.number(Function { name, module: module.into() }));
            // Unnamed code that calls unnamed code would look like recursion.
            let merged = innermost.map(|id| self.frames[id.0 as usize]);
            let merged = merged.filter(|frame| frame.function == function && name_of(inlining).is_empty());
            let caller = merged.map_or(innermost, |frame| frame.caller);
            self.frames.push(Frame { caller, function, site, inlining: inlining as u32 });
            innermost = Some(StackId(self.frames.len() as u32 - 1));
        }
        let is_in = |library: &str| base_name(module).starts_with(library);
        let is_hidden = is_in(TRACER) || (outer.is_none() && STARTERS.into_iter().any(is_in));
        let as_caller = if is_hidden { outer } else { innermost };
        *self.placed.entry((caller, site)).or_insert(Placed { innermost: innermost.unwrap_or_default(), as_caller })
    }

    pub fn finish(self) -> (Vec<Frame>, Vec<Function>) {
        (self.frames, self.functions.into_values())
    }
}
