//! Enters, leaves and samples. An archive holds plain `Enter` and `Leave` records or calling contexts, never both.

use otf2_sys::Event as Record;
use rankline_trace_format::{RegionId, SiteId, StackId};
use rustc_hash::FxHashMap;

use super::Translator;
use crate::otf2::export::code::{CALL_SITE_ATTRIBUTE, Code, Context, SAMPLING_CLOCK};

/// One new node, under a node that was there before.
const ENTERED_ONE: u32 = 2;

#[derive(Default)]
pub(super) struct State {
    numbers: FxHashMap<Context, u32>,
    /// The context of each open region, and where it was called.
    open: Vec<(u32, Option<SiteId>)>,
    /// What the last sample added to the innermost of those, outermost first.
    sampled: Vec<(u32, Code)>,
}

impl Translator<'_> {
    fn context(&mut self, context: Context) -> u32 {
        *self.contexts.numbers.entry(context).or_insert_with(|| self.export.registry.lock().contexts.number(context))
    }

    #[inline(always)]
    pub(super) fn write_enter(&mut self, region: RegionId, site: Option<SiteId>) {
        let region = self.region_number(region);
        if let Some(line) = site.and_then(|site| self.export.lines.of_call(site)) {
            self.writer.attach_source_location(CALL_SITE_ATTRIBUTE, line);
        }
        if !self.export.has_samples {
            return self.write(Record::Enter { region });
        }
        let parent = self.contexts.open.last().map(|&(parent, _)| parent);
        let context = self.context(Context { code: Code::Region(region), line: None, parent });
        self.contexts.open.push((context, site));
        self.contexts.sampled.clear();
        self.write(Record::CallingContextEnter { context, unwind_distance: ENTERED_ONE });
    }

    #[inline(always)]
    pub(super) fn write_leave(&mut self, region: RegionId) {
        self.contexts.sampled.clear();
        match self.contexts.open.pop() {
            Some((context, _)) => self.write(Record::CallingContextLeave { context }),
            None => self.write(Record::Leave { region: self.region_number(region) }),
        }
    }

    /// The sampled frames hang from the innermost open region, but for those that led to its call.
    pub(super) fn write_sample(&mut self, stack: StackId) {
        let (export, innermost) = (self.export, self.contexts.open.last().copied());
        let (mut parent, call_site) = (innermost.map(|open| open.0), innermost.and_then(|open| open.1));
        let inside = export.tables.frames_of(stack).take_while(|frame| call_site.is_none() || frame.site != call_site);
        let mut path = Vec::new();
        for frame in inside.collect::<Vec<_>>().into_iter().rev() {
            let code = Code::Function(frame.function);
            let context = self.context(Context { code, line: export.lines.of_frame(frame), parent });
            path.push((context, code));
            parent = Some(context);
        }
        let earlier = &self.contexts.sampled;
        let unchanged = path.iter().zip(earlier).take_while(|(now, before)| now == before).count();
        let moved_on = path.get(unchanged).zip(earlier.get(unchanged)).is_some_and(|(now, before)| now.1 == before.1);
        let unwind_distance = (path.len() - unchanged - usize::from(moved_on)) as u32 + 1;
        self.contexts.sampled = path;
        if let Some(context) = parent {
            self.write(Record::CallingContextSample { context, unwind_distance, generator: SAMPLING_CLOCK });
        }
    }
}
