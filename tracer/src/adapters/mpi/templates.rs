//! One thread's templates for its point-to-point calls: by call site for the edges, and by the arguments for the messages.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use rankline_mpi_abi::Library;
use rankline_trace_format::{CommId, Event, Rank, RegionId, RequestId, SendMode, SiteId, Template};
use rustc_hash::FxHashMap;

use super::communicators::Communicator;
use crate::core::recent::Recent;
use crate::core::recorder::Recorder;
use crate::core::templates::{Refusal, TemplateStock};

/// For one definition of a function, called from one site.
#[derive(Clone, Copy)]
pub struct CallTemplates {
    pub enter: Template,
    pub leave: Template,
    pub region: RegionId,
    pub mpi: &'static Library,
}

/// All that a message's records depend on but its size. The rank and the tag are no wildcards.
#[derive(Clone, Copy)]
pub struct Envelope<'a> {
    pub communicator: &'a Communicator,
    pub rank: u32,
    pub tag: u32,
    pub request: Option<RequestId>,
    /// Absent for a receive.
    pub mode: Option<SendMode>,
}

#[derive(Clone, Copy)]
pub struct MessageTemplates {
    pub peer: Rank,
    /// The send or the post.
    pub start: Template,
    /// The send's completion, or the receive.
    pub end: Template,
}

/// A template that a request keeps for its end, which may come on another thread or after it has been withdrawn.
#[derive(Clone, Copy)]
pub struct KeptTemplate {
    template: Template,
    generation: u32,
}

#[derive(Default)]
pub struct Templates {
    stock: TemplateStock,
    /// Different for each thread and after each withdrawal; 0 while there are none.
    generation: u32,
    recent_calls: Recent<Option<CallTemplates>>,
    calls: FxHashMap<usize, CallTemplates>,
    messages: FxHashMap<(CommId, u64, u64), MessageTemplates>,
}

/// The addresses of bindings differ in their lower halves.
#[inline(always)]
pub fn call_key(binding: usize, site: SiteId) -> usize {
    binding << 32 | site.0 as usize
}

impl Templates {
    #[inline(always)]
    pub fn of_call(&mut self, key: usize) -> Option<CallTemplates> {
        match self.recent_calls.get(key) {
            Some(known) => known,
            None => {
                std::hint::cold_path();
                self.recall(key);
                self.recent_calls.get(key)?
            }
        }
    }

    #[inline(never)]
    fn recall(&mut self, key: usize) {
        self.calls.get(&key).inspect(|&&known| _ = self.recent_calls.put(key, Some(known)));
    }

    pub fn learn_call(
        &mut self,
        recorder: &Recorder,
        key: usize,
        region: RegionId,
        site: SiteId,
        mpi: &'static Library,
    ) {
        let events = [Event::Enter { region, site: Some(site) }, Event::Leave { region }];
        if !self.calls.contains_key(&key)
            && let Some([enter, leave]) = self.make(recorder, events)
        {
            self.calls.insert(key, CallTemplates { enter, leave, region, mpi });
        }
    }

    /// A binding may serve another function from now on.
    pub fn forget_sites(&mut self) {
        self.recent_calls = Recent::default();
        self.calls.clear();
    }

    #[inline(always)]
    pub fn of_message(&self, envelope: Envelope) -> Option<&MessageTemplates> {
        self.messages.get(&envelope.key())
    }

    /// Whether there is any use in learning.
    #[inline(always)]
    pub fn is_open(&self, recorder: &Recorder) -> bool {
        self.stock.is_open(recorder.producer.position())
    }

    pub fn learn_message(&mut self, recorder: &Recorder, envelope: Envelope) {
        let Envelope { communicator, rank, tag, request, mode } = envelope;
        let Some(peer) = communicator.peer(rank as i32).filter(|_| self.of_message(envelope).is_none()) else { return };
        let comm = communicator.id;
        let events = match mode {
            // A blocking send has no end, and never names that template.
            Some(mode) => [
                Event::Send { comm, peer, tag, bytes: 0, request, mode },
                Event::RequestComplete { request: request.unwrap_or(RequestId(0)) },
            ],
            None => [
                Event::ReceivePost { comm, peer: Some(peer), tag: Some(tag), request },
                Event::Receive { comm, peer, tag, bytes: 0, request },
            ],
        };
        if let Some([start, end]) = self.make(recorder, events) {
            self.messages.insert(envelope.key(), MessageTemplates { peer, start, end });
        }
    }

    fn make(&mut self, recorder: &Recorder, events: [Event; 2]) -> Option<[Template; 2]> {
        static GENERATIONS: AtomicU32 = AtomicU32::new(1);
        match self.stock.make(&recorder.shared.templates, recorder.producer.position(), events) {
            Ok(templates) => {
                if self.generation == 0 {
                    self.generation = GENERATIONS.fetch_add(1, Relaxed);
                }
                Some(templates)
            }
            Err(Refusal::NotNow) => None,
            Err(Refusal::Withdrawn) => {
                *self = Self { stock: std::mem::take(&mut self.stock), ..Self::default() };
                None
            }
        }
    }

    #[inline(always)]
    pub fn keep(&self, template: Template) -> KeptTemplate {
        KeptTemplate { template, generation: self.generation }
    }

    #[inline(always)]
    pub fn if_still_valid(&self, kept: KeptTemplate) -> Option<Template> {
        (kept.generation == self.generation).then_some(kept.template)
    }
}

impl Envelope<'_> {
    #[inline(always)]
    fn key(&self) -> (CommId, u64, u64) {
        // The upper half of a request's id is its thread's.
        let request = self.request.map_or(u32::MAX, |request| request.0 as u32);
        let kind = self.mode.map_or(0, |mode| mode as u64 + 1);
        (self.communicator.id, u64::from(self.rank) << 32 | u64::from(self.tag), kind << 32 | u64::from(request))
    }
}
