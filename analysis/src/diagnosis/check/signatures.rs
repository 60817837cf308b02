//! Compares type signatures without spelling them out.

use rankline_trace_format::{Elements, SignatureId};
use rustc_hash::FxHashMap;

use super::faults::Disagreement;
use crate::catalog::Tables;

/// Signatures that agree this far are taken to agree.
const MOST_STEPS: usize = 1 << 22;
const MOST_REMEMBERED: usize = 1 << 16;

pub(super) struct Signatures<'a> {
    tables: &'a Tables,
    /// In basic elements. One has none if it matches anything: it is unknown, or has `MPI_PACKED` in it.
    lengths: FxHashMap<SignatureId, u64>,
    answers: FxHashMap<(Elements, Elements), Option<Disagreement>>,
}

/// Each is worked out after its parts, so one that holds itself gets none.
fn lengths(tables: &Tables) -> FxHashMap<SignatureId, u64> {
    let (mut lengths, mut ready) = (FxHashMap::default(), Vec::new());
    let (mut lacking, mut holders) = (FxHashMap::default(), FxHashMap::<SignatureId, Vec<SignatureId>>::default());
    for (&id, signature) in &tables.signatures {
        lacking.insert(id, signature.parts.len());
        signature.parts.iter().for_each(|part| holders.entry(part.signature).or_default().push(id));
        ready.extend((signature.parts.is_empty() && signature.name != "MPI_PACKED").then_some(id));
    }
    while let Some(id) = ready.pop() {
        let add = |sum: u64, part: &Elements| sum.checked_add(part.count.checked_mul(lengths[&part.signature])?);
        let parts = &tables.signatures[&id].parts;
        let Some(length @ 1..) = (if parts.is_empty() { Some(1) } else { parts.iter().try_fold(0, add) }) else {
            continue;
        };
        lengths.insert(id, length);
        for holder in holders.remove(&id).unwrap_or_default() {
            let left = lacking.entry(holder).and_modify(|left| *left -= 1).or_default();
            ready.extend((*left == 0).then_some(holder));
        }
    }
    lengths
}

impl<'a> Signatures<'a> {
    pub fn new(tables: &'a Tables) -> Self {
        Self { tables, lengths: lengths(tables), answers: FxHashMap::default() }
    }

    fn length(&self, elements: Elements) -> Option<u64> {
        if elements.count == 0 { Some(0) } else { self.lengths.get(&elements.signature)?.checked_mul(elements.count) }
    }

    /// `None` if they match, or nothing can be said. A receive `may_be_longer` than its message.
    pub fn compare(&mut self, sent: Elements, received: Elements, may_be_longer: bool) -> Option<Disagreement> {
        let lengths = (self.length(sent)?, self.length(received)?);
        let is_too_long = lengths.0 > lengths.1 || lengths.0 < lengths.1 && !may_be_longer;
        let by_length = is_too_long.then_some(Disagreement::Length { sent: lengths.0, received: lengths.1 });
        if sent.signature == received.signature || lengths.0.min(lengths.1) == 0 {
            return by_length;
        }
        if self.answers.len() >= MOST_REMEMBERED {
            self.answers.clear();
        }
        let known = self.answers.get(&(sent, received)).copied();
        let by_element = known.unwrap_or_else(|| self.first_difference(sent, received));
        self.answers.insert((sent, received), by_element);
        by_element.or(by_length)
    }

    fn first_difference(&self, sent: Elements, received: Elements) -> Option<Disagreement> {
        let length = |elements: &Elements| self.lengths[&elements.signature];
        // Two periodic sequences that agree for both periods together agree for ever (Fine and Wilf).
        let enough = length(&sent).saturating_add(length(&received));
        // What is still to come of each, the next on top.
        let (mut stacks, mut position, mut steps) = ([vec![sent], vec![received]], 0u64, 0);
        while position < enough && steps < MOST_STEPS {
            let tops = [*stacks[0].last()?, *stacks[1].last()?];
            let mut take = |side: usize, count: u64| {
                stacks[side].pop();
                stacks[side]
                    .extend(Some(Elements { count: tops[side].count - count, ..tops[side] }).filter(|it| it.count > 0));
            };
            if tops[0].signature == tops[1].signature {
                let count = tops[0].count.min(tops[1].count);
                (0..2).for_each(|side| take(side, count));
                (position, steps) = (position.saturating_add(count.saturating_mul(length(&tops[0]))), steps + 1);
                continue;
            }
            let parts = tops.map(|top| &self.tables.signatures[&top.signature].parts);
            let Some(side) = (0..2).filter(|&side| !parts[side].is_empty()).max_by_key(|&side| length(&tops[side]))
            else {
                return Some(Disagreement::Element { position, sent: tops[0].signature, received: tops[1].signature });
            };
            take(side, 1);
            stacks[side].extend(parts[side].iter().rev().filter(|part| part.count > 0));
            steps += parts[side].len();
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use rankline_trace_format::SignatureDefinition;

    use super::*;

    fn spelt_out(tables: &Tables, elements: Elements) -> Vec<SignatureId> {
        let parts = &tables.signatures[&elements.signature].parts;
        let one = if parts.is_empty() {
            vec![elements.signature]
        } else {
            parts.iter().flat_map(|&part| spelt_out(tables, part)).collect()
        };
        one.repeat(elements.count as usize)
    }

    #[test]
    fn it_finds_what_spelling_them_out_finds() {
        let mut random = fastrand::Rng::with_seed(22);
        let mut matches = 0;
        for _ in 0..300 {
            let mut tables = Tables::default();
            let any = |random: &mut fastrand::Rng, below| Elements {
                signature: SignatureId(random.u64(1..below)),
                count: random.u64(1..3),
            };
            for id in 1..8 {
                let parts = if id < 3 { Vec::new() } else { (0..2).map(|_| any(&mut random, id)).collect() };
                tables
                    .signatures
                    .insert(SignatureId(id), SignatureDefinition { id: SignatureId(id), name: String::new(), parts });
            }
            let mut signatures = Signatures::new(&tables);
            for _ in 0..50 {
                let (sides, may_be_longer) =
                    ([(); 2].map(|()| Elements { count: random.u64(0..6), ..any(&mut random, 8) }), random.bool());
                let [sent, received] = sides.map(|side| spelt_out(&tables, side));
                let differing = (0..).zip(sent.iter().zip(&received)).find(|(_, (one, other))| one != other);
                let expected =
                    differing.map(|(position, (&sent, &received))| Disagreement::Element { position, sent, received });
                let fits = sent.len() == received.len() || may_be_longer && sent.len() < received.len();
                let length = Disagreement::Length { sent: sent.len() as u64, received: received.len() as u64 };
                assert_eq!(
                    signatures.compare(sides[0], sides[1], may_be_longer),
                    expected.or((!fits).then_some(length))
                );
                matches += u32::from(
                    expected.is_none()
                        && sides[0].signature != sides[1].signature
                        && sent.len().min(received.len()) > 3,
                );
            }
        }
        assert!(matches > 100, "{matches}");
    }

    #[test]
    fn one_that_holds_itself_matches_anything() {
        let (mut tables, [own, basic]) =
            (Tables::default(), [1, 2].map(|id| Elements { signature: SignatureId(id), count: 1 }));
        for (id, parts) in [(own.signature, vec![basic, own]), (basic.signature, Vec::new())] {
            tables.signatures.insert(id, SignatureDefinition { id, name: String::new(), parts });
        }
        assert_eq!(Signatures::new(&tables).compare(own, basic, false), None);
    }
}
