//! Links a process's parts in collectives to the other members'.

use rankline_trace_format::{CollectiveOp, CommId, TimeRange};

use super::{Linker, leave_undecided};
use crate::diagnosis::collective_errors::FaultyPart;
use crate::diagnosis::collective_instances::{Flow, flow, is_inter, is_replayed, is_root};
use crate::diagnosis::dependencies::{Dependency, Gathering};
use crate::diagnosis::partners::{Expectation, Rule, Signal, Topic};
use crate::diagnosis::waits::WaitKind;
use crate::matching::End;

impl Linker<'_> {
    pub(super) fn link_collectives(&mut self, comm: CommId) {
        let &mut Self { ends, instances, process, .. } = self;
        let (mut hint, mut has_disagreed, mut position) = (0, false, None);
        for (number, instance, part) in instances.parts(ends, process, comm) {
            let Some((instance, whole)) = instance.map(|instance| (instance, &instances.all[instance as usize])) else {
                self.completing(&part, &mut hint).into_iter().for_each(|(_, call)| leave_undecided(call));
                continue;
            };
            if !part.is_implied() && (whole.is_open || (whole.is_disputed && !has_disagreed)) {
                self.leftovers.linked.faulty_parts.push(FaultyPart::new(number, &part, whole));
            }
            has_disagreed |= whole.is_disputed;
            match flow(&part) {
                _ if whole.is_disputed => {}
                Some((flow, kind)) => self.link_gathering(&part, instance, flow, kind, &mut hint),
                None => self.expect_partners(&part, number, &mut position, &mut hint),
            }
        }
    }

    fn link_gathering(&mut self, part: &End, instance: u32, flow: Flow, kind: WaitKind, hint: &mut usize) {
        let &mut Self { catalog, instances, window, .. } = self;
        let (whole, at, is_root) =
            (&instances.all[instance as usize], Gathering::Collective(instance), is_root(catalog, part));
        if (flow != Flow::FromRoot || is_root) && is_replayed(window, part) {
            let arrival = Dependency::Arrive { at, moment: part.moment };
            self.leftovers.dependencies.push((part.row, (part.moment.calls, arrival)));
        }
        let depends = match flow {
            Flow::AllToAll => true,
            // The others in the root's group of an inter-communicator name no root, and get nothing.
            Flow::FromRoot => part.root.is_some() || !is_inter(catalog, part.comm),
            Flow::ToRoot => is_root,
        };
        let members = match flow {
            Flow::FromRoot => 1,
            _ if part.is_implied() => part.tag,
            _ => catalog.tables.communicators.get(&part.comm).map_or(0, |communicator| communicator.size),
        };
        let Some((number, call)) = self.completing(part, hint).filter(|_| depends) else { return };
        if whole.awaited < members {
            leave_undecided(call);
        }
        // A member that left before the others came did not depend on them: it had nothing to receive.
        let has_lasted = whole.gathered <= part.completed;
        let may_be_local = part.is_implied() || kind == WaitKind::Management;
        if let Some((entered, late)) = whole.late.filter(|&(_, late)| late != part.row && (has_lasted || !may_be_local))
        {
            call.wait_for(late, entered, Some(kind));
        }
        if has_lasted {
            if flow == Flow::AllToAll {
                call.meeting = instances.meeting(part.comm);
            }
            call.depend_on(whole.gathered);
            self.leftovers.dependencies.push((part.row, (number, Dependency::Gathered { at })));
        }
    }

    /// For scans and neighbourhood collectives. `position` keeps the process's rank in the communicator.
    fn expect_partners(&mut self, part: &End, number: u64, position: &mut Option<Option<u32>>, hint: &mut usize) {
        let (tables, rank) = (&self.catalog.tables, self.catalog.processes[self.process].rank);
        let (order, rule, kind) = match part.op {
            CollectiveOp::Other => return,
            CollectiveOp::Scan | CollectiveOp::Exscan => {
                let position =
                    *position.get_or_insert_with(|| tables.communicators.get(&part.comm)?.members.position(rank));
                (position, position.map(Rule::Below), WaitKind::Scan)
            }
            _ => {
                let sources = self.graph.sources.iter().find(|&&(comm, _)| comm == part.comm);
                (Some(rank.0), sources.map(|&(_, group)| Rule::From(group)), WaitKind::Neighbourhood)
            }
        };
        let (topic, row, time) = (Topic::Collective { comm: part.comm, number }, part.row, part.post_call_entered());
        let moment = is_replayed(self.window, part).then_some(part.moment);
        self.leftovers.partners.signals.extend(order.map(|order| Signal { topic, order, time, row, moment }));
        match (self.completing(part, hint), rule) {
            (Some((number, _)), Some(rule)) => {
                let call = TimeRange::new(part.call_entered, part.completed);
                self.leftovers.partners.expectations.push(Expectation { topic, rule, row, number, call, kind });
            }
            (Some((_, call)), None) => leave_undecided(call),
            (None, _) => {}
        }
    }
}
