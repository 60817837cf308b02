//! The details of a call.

use egui::Ui;
use rankline_analysis::format::CommId;
use rankline_analysis::{Call, CollectivePart, FileAccess, Nanos, RankList, base_name, states};
use rankline_picture::words;

use super::writer::{Link, Writer};
use crate::panels::facts::fact;
use crate::selection::{Cause, Explanation, MOST_MESSAGES, Pick, Selection, Then};

const MOST_CALLERS: usize = 6;

impl Writer<'_> {
    pub fn call(&mut self, ui: &mut Ui, call: Call) {
        self.title(ui, call.region, self.document.region_name(call.region));
        self.place(ui, call.row);
        let length = words::duration((call.left - call.entered).0);
        fact(ui, "Duration", if call.unfinished { format!("At least {length}: it never returned") } else { length });
        fact(ui, "Start", words::moment(call.entered, 1));
        fact(ui, if call.unfinished { "Last seen" } else { "End" }, words::moment(call.left, 1));
    }

    pub fn wait(&mut self, ui: &mut Ui, explanation: Option<Result<&Explanation, &str>>, selection: &Selection) {
        for (position, pending) in selection.awaited.iter().enumerate() {
            fact(
                ui,
                if position == 0 { "It hangs" } else { "" },
                rankline_report::describe_pending(&self.document.trace, pending),
            );
        }
        match explanation {
            Some(Ok(Explanation::Waited(cause))) => self.cause(ui, cause),
            Some(Ok(Explanation::NoWait)) => {
                fact(ui, "Waits", "For no other rank, thread or device that the trace shows")
            }
            Some(Ok(Explanation::Unknown)) => {}
            Some(Err(failure)) => fact(ui, "Waits", failure),
            None => fact(ui, "Waits", "Finding out for whom…"),
        }
    }

    fn cause(&mut self, ui: &mut Ui, Cause { wait, doing, sampled, until }: &Cause) {
        let text = self.document.describe_wait(wait);
        if wait.cause == wait.row {
            return fact(ui, "Waits", format!("{text}; the trace does not show for whom"));
        }
        let time =
            doing.map_or(wait.range.end - Nanos(1), |doing| Nanos(doing.longest.start.0.midpoint(doing.longest.end.0)));
        let link = || Link::Pick(Pick::At { row: wait.cause, time, depth: None }, Then::ShowSource);
        self.link(ui, "Waits", text, link());
        let Some(doing) = doing else { return fact(ui, "Which was", "Idle") };
        let name = self.document.region_name(doing.state);
        let share_of = |time: Nanos| time.0 as f64 / wait.range.duration().0.max(1) as f64;
        let activity = match self.document.palette.look(doing.state).group.is_work() {
            _ if doing.state == states::APPLICATION => "computing".into(),
            true if self.document.trace.row(wait.cause).stream.is_some() => format!("running {name}"),
            true => format!("computing in {name}"),
            false => format!("in {name}"),
        };
        let idle =
            (doing.idle > doing.time).then(|| format!("idle for {:.0}% of that, and ", 100.0 * share_of(doing.idle)));
        let of_that = if idle.is_some() { "" } else { " of that" };
        let text = format!("{}{activity} for {:.0}%{of_that}", idle.unwrap_or_default(), 100.0 * share_of(doing.time));
        self.link(ui, "Which was", text, link());
        if let Some(sampled) = sampled {
            self.sampled(ui, sampled, 2);
        }
        if let Some((call, site)) = *until {
            self.link(ui, "Until it called", self.document.region_name(call.region), Pick::Call(call));
            self.site(ui, "", site);
        }
        ui.separator();
    }

    /// Where it was made, and with whom it dealt.
    pub fn dealings(&mut self, ui: &mut Ui, call: Call, selection: &Selection) {
        let trace = &self.document.trace;
        let region = trace.tables().region(call.region);
        if region.line > 0 {
            self.code(
                ui,
                "Source",
                format!("{}:{}", base_name(&region.file), region.line),
                Some((&region.file, region.line)),
            );
        }
        self.site(ui, "Call site", selection.site);
        let callers = selection.site.into_iter().flat_map(|site| trace.tables().path_of(site)).skip(1);
        for (position, caller) in callers.take(MOST_CALLERS).enumerate() {
            self.site(ui, if position == 0 { "Called from" } else { "" }, Some(caller));
        }
        if let Some(access) = selection.access {
            self.access(ui, access);
        }
        if let Some((comm, parts)) = &selection.collective {
            self.collective(ui, call, *comm, parts);
        }
        for &message in &selection.messages {
            let (name, word, peer) = match message.sender == call.row {
                true => ("Sent", "to", message.receiver),
                false => ("Received", "from", message.sender),
            };
            let text =
                format!("{} {word} rank {}, tag {}", words::bytes(message.bytes), trace.row(peer).rank, message.tag);
            self.link(ui, name, text, Pick::Message(message));
        }
        if selection.messages.len() >= MOST_MESSAGES {
            ui.weak(format!("Only the first {MOST_MESSAGES} messages are listed."));
        }
        for end in &selection.unmatched {
            let (word, lack) = if end.is_send { ("to", "receive") } else { ("from", "send") };
            let size = words::bytes(end.bytes);
            fact(
                ui,
                "Unmatched",
                format!("{size} {word} rank {}, tag {}: its {lack} is not in the trace", end.peer, end.tag),
            );
        }
    }

    fn access(&mut self, ui: &mut Ui, FileAccess { file, bytes, offset, calls }: FileAccess) {
        fact(ui, "File", words::one_line(&self.document.trace.tables().files[file.0 as usize].0));
        if bytes > 0 {
            let from = offset.map(|offset| format!(" at offset {offset}"));
            fact(ui, "Moved", format!("{}{}", words::bytes(bytes), from.unwrap_or_default()));
        }
        if calls > 1 {
            fact(ui, "Stands for", format!("{}, end to end", words::counted(calls, "brief call")));
        }
    }

    fn collective(&mut self, ui: &mut Ui, call: Call, comm: CommId, parts: &[CollectivePart]) {
        let trace = &self.document.trace;
        let name = trace.tables().communicator_name(comm);
        let size = trace.tables().communicators.get(&comm).map_or(0, |communicator| communicator.size as usize);
        let ranks = words::counted(parts.len() as u64, "rank");
        fact(
            ui,
            "Collective",
            if parts.len() < size { format!("{name}, {ranks} of {size} seen") } else { format!("{name}, {ranks}") },
        );
        if let Some(communicator) = trace.tables().communicators.get(&comm).filter(|_| call.unfinished) {
            let seen: RankList = parts.iter().map(|part| trace.row(part.row).rank).collect();
            let absent: RankList = communicator.members.iter().filter(|&rank| !seen.contains(rank)).collect();
            if !absent.is_empty() {
                fact(ui, "Not seen in it", absent.describe());
            }
        }
        let Some((first, last)) = parts.first().zip(parts.last()) else { return };
        if let Some(root) = parts.iter().find_map(|part| part.root) {
            fact(ui, "Root", format!("Rank {root}"));
        }
        let offset = |time: Nanos| match time.0 as i64 - call.entered.0 as i64 {
            0 => String::new(),
            later @ 1.. => format!(", {} later", words::duration(later.unsigned_abs())),
            earlier => format!(", {} earlier", words::duration(earlier.unsigned_abs())),
        };
        for (name, part) in [("First to come", first), ("Last to come", last)] {
            let text = format!("{}{}", words::row_name(trace, part.row), offset(part.begun));
            self.link(ui, name, text, Pick::At { row: part.row, time: part.begun, depth: None });
        }
    }
}
