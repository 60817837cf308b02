//! One thread's open requests. The tracer and the import give each the lowest number that is free, so most need no hash.

use rankline_trace_format::RequestId;
use rustc_hash::FxHashMap;

use super::post::Post;

const NEAR: usize = 256;

#[derive(Default)]
pub(super) struct OpenRequests {
    /// At the place that the low bits of the number give.
    near: Vec<(RequestId, Option<Post>)>,
    /// Those whose place was taken.
    far: FxHashMap<RequestId, Option<Post>>,
}

impl OpenRequests {
    /// It may hold an earlier one of that number, and the caller fills it where it lies.
    #[inline(always)]
    pub fn place(&mut self, request: RequestId) -> &mut Option<Post> {
        let position = request.0 as usize % NEAR;
        if self.near.get(position).is_some_and(|near| near.0 == request) {
            return &mut self.near[position].1;
        }
        self.other_place(request)
    }

    #[inline(never)]
    fn other_place(&mut self, request: RequestId) -> &mut Option<Post> {
        let position = request.0 as usize % NEAR;
        self.near.extend((self.near.len()..=position).map(|number| (RequestId(number as u64), None)));
        match &mut self.near[position] {
            (number, place @ None) if !self.far.contains_key(&request) => {
                *number = request;
                place
            }
            _ => self.far.entry(request).or_default(),
        }
    }

    #[inline(always)]
    pub fn holds(&self, request: RequestId) -> bool {
        match self.near.get(request.0 as usize % NEAR) {
            Some((number, place)) if *number == request => place.is_some(),
            _ => !self.far.is_empty() && self.far.contains_key(&request),
        }
    }

    #[inline(always)]
    pub fn remove(&mut self, request: RequestId) -> Option<Post> {
        match self.near.get_mut(request.0 as usize % NEAR) {
            Some((number, place)) if *number == request => place.take(),
            _ if self.far.is_empty() => None,
            _ => self.remove_far(request),
        }
    }

    #[inline(never)]
    fn remove_far(&mut self, request: RequestId) -> Option<Post> {
        self.far.remove(&request)?
    }

    pub fn values(&self) -> impl Iterator<Item = &Post> {
        self.near.iter().map(|(_, place)| place).chain(self.far.values()).flatten()
    }

    pub fn values_mut(&mut self) -> impl Iterator<Item = &mut Post> {
        self.near.iter_mut().map(|(_, place)| place).chain(self.far.values_mut()).flatten()
    }

    pub fn drain(&mut self) -> impl Iterator<Item = (RequestId, Post)> {
        let near = self.near.iter_mut().map(|(request, place)| (*request, place.take()));
        near.chain(self.far.drain()).filter_map(|(request, place)| Some((request, place?)))
    }
}
