//! Each finding's name, and its evidence in a sentence or two.

use std::collections::BTreeMap;

use rankline_analysis::format::{Paradigm, RegionId, SiteId, ThreadId};
use rankline_analysis::units::{Bytes, Count, counted};
use rankline_analysis::{
    Awaited, BlockedCall, Bottleneck, CollectiveCall, Details, Diagnosis, FileHabit, Finding, HostVerdict, Manner,
    Nanos, Place, RankList, RowId, SlowerCores, Spot, Trace, WaitKind, states,
};

use super::advice::advice;
use super::warnings::{describe_mpi_error, describe_pending};
use super::{code, devices, misuse};

const MOST_HOSTS_NAMED: usize = 8;

pub struct FindingText {
    /// Its name in JSON and in the report.
    pub kind: &'static str,
    pub message: String,
    pub advice: String,
}

impl FindingText {
    pub fn new(trace: &Trace, diagnosis: &Diagnosis, finding: &Finding) -> Self {
        let mut message = Context { trace, diagnosis: diagnosis.basis(finding), finding }.message();
        let is_fatal =
            matches!(finding.details, Details::RankFailed { .. } | Details::Deadlock { .. } | Details::Hang { .. });
        if let Some(part) = diagnosis.of_events.as_ref().filter(|part| !is_fatal && part.findings.contains(finding)) {
            message += &format!(" This is from the last {} alone.", part.window.duration());
        }
        if finding.is_hidden {
            message += " Fixing it pays only once other causes are fixed too.";
        }
        Self {
            kind: kind(&finding.details),
            message: capitalised(&message),
            advice: advice(trace.tables(), diagnosis.basis(finding), finding),
        }
    }
}

fn kind(details: &Details) -> &'static str {
    match details {
        Details::RankFailed { .. } => "rank_failed",
        Details::Deadlock { .. } => "deadlock",
        Details::Hang { .. } => "hang",
        Details::SlowHost { .. } => "slow_host",
        Details::Oversubscription { .. } => "oversubscription",
        Details::SlowIo { .. } => "slow_io",
        Details::GpuWaiting { .. } => "gpu_waiting",
        Details::GpuIdle => "gpu_idle",
        Details::GpuImbalance => "gpu_imbalance",
        Details::GpuCopies => "gpu_copies",
        Details::Transfer { .. } => "transfer",
        Details::OpenMpOverhead { .. } => "openmp_overhead",
        Details::Polling { .. } => "polling",
        Details::TracerOverhead { .. } => "tracer_overhead",
        Details::SmallMessages { .. } => "small_messages",
        Details::OpenMpSerial { .. } => "openmp_serial",
        Details::OpenMpBarrier { .. } => "openmp_barrier",
        Details::LockContention { .. } => "lock_contention",
        Details::LateReceiver { .. } | Details::NoProgress { .. } => "late_receiver",
        Details::LoadImbalance { .. } => "load_imbalance",
        Details::Serialisation { .. } => "serialisation",
        Details::LateSender { .. } => "late_sender",
        Details::CollectiveMismatch { .. } => "collective_mismatch",
        Details::UnmatchedMessages { .. } => "unmatched_messages",
        Details::UnfinishedRequests { .. } => "unfinished_requests",
        Details::Misuse(found) => misuse::kind(&found.fault),
    }
}

struct Context<'a> {
    trace: &'a Trace,
    diagnosis: &'a Diagnosis,
    finding: &'a Finding,
}

impl Context<'_> {
    fn message(&self) -> String {
        let Finding { ranks, cost, range, .. } = self.finding;
        let tables = self.trace.tables();
        let share_lost = self.share(cost.0 as f64);
        match self.finding.details {
            Details::RankFailed { manner, time, row, inside, after, ref taken_down } => {
                self.failure(manner, time, row, inside, after, taken_down)
            }
            Details::Deadlock { ref blocked, ref links, more_links, finished } => {
                let mut steps: Vec<_> = links.iter().map(|link| self.blocked_call(link)).collect();
                steps.extend((more_links > 0).then(|| format!("and so on through {more_links} more")));
                steps.extend(finished.map(|rank| format!("rank {rank} has gone on to MPI_Finalize or exited")));
                format!(
                    "{} {} blocked for good, and stood still for {} before the end: {}.",
                    blocked.describe(),
                    if blocked.len() == 1 { "is" } else { "are" },
                    range.duration(),
                    steps.join("; ")
                )
            }
            Details::Hang { ref waiting, call } if ranks.is_empty() => format!(
                "for the last {} of the run, {} in {}. The trace cannot tell whether an answer could still have come.",
                range.duration(),
                ranks_doing(waiting, "wait"),
                self.region_name(call)
            ),
            Details::Hang { ref waiting, call } => format!(
                "for the last {} of the run, {} in {} for {}, which never came. That is no deadlock: it may have been \
                 slow, or stuck outside MPI.",
                range.duration(),
                ranks_doing(waiting, "wait"),
                self.region_name(call),
                ranks.describe()
            ),
            Details::SlowHost { slow_ns, usual_ns, cores } => format!(
                "Every rank on {} computes {:.1} times as long as on the other hosts ({} against {}), and {}.",
                self.first_hosts(),
                slow_ns / usual_ns.max(1.0),
                Nanos(slow_ns.round() as u64),
                Nanos(usual_ns.round() as u64),
                cores.map_or("sends no more than they do".into(), slower_cores)
            ),
            Details::Oversubscription { ref host, ref crowd, unrecorded, share } => {
                let cause = match crowd {
                    Some((threads, cores)) => {
                        let unseen = if unrecorded > 0 {
                            format!("; {unrecorded} of them use neither MPI nor OpenMP")
                        } else {
                            String::new()
                        };
                        format!(
                            ", {} share {} ({cores}){unseen}",
                            counted(*threads, "thread"),
                            counted(cores.len(), "core")
                        )
                    }
                    None => " the job has enough cores, so something else is running on them".into(),
                };
                format!(
                    "{} for a core for up to {:.0}% of the time. On {host}{cause}.",
                    ranks_doing(ranks, "wait"),
                    100.0 * share
                )
            }
            Details::SlowIo { call, file, bytes_per_second, habit, is_alone } => {
                let io = self.diagnosis.io;
                let accesses = io.read.count + io.written.count;
                let sizes = io.read.bytes.saturating_add(io.written.bytes).checked_div(accesses).map(|size| {
                    let (size, rate) = (Bytes(size.into()), Bytes(bytes_per_second));
                    format!(": {} of {size} on average, {rate} a second in all", counted(accesses, "access"))
                });
                let place = call.map(|call| format!(", most of it in {}", self.file_call(call))).unwrap_or_default();
                let verb = if io.written.bytes >= io.read.bytes { "write" } else { "read" };
                let remarks = [
                    is_alone.then(|| format!(" {} for all.", capitalised(&ranks_doing(ranks, verb)))),
                    habit.map(|habit| match habit {
                        FileHabit::ManyOpens(opens) => format!(
                            " Files are opened {}, and most of the time goes to opening, closing and finding them.",
                            counted(opens, "time")
                        ),
                        FileHabit::SmallAccesses => " The accesses are small.".into(),
                        FileHabit::FewLargeAccesses => " The few large ones take most of the time.".into(),
                    }),
                    file.map(|file| format!(" The file that takes longest is {}.", tables.files[file.0 as usize].0)),
                ];
                let remarks: String = remarks.into_iter().flatten().collect();
                format!("file access takes {share_lost} of the run{place}{}.{remarks}", sizes.unwrap_or_default())
            }
            Details::GpuWaiting { call } => {
                format!(
                    "{} for a device for {share_lost} of the run, most of it in {}.",
                    ranks_doing(ranks, "wait"),
                    self.region_name(call)
                )
            }
            Details::GpuIdle => devices::idle(&self.diagnosis.devices),
            Details::GpuImbalance => devices::imbalance(tables, &self.diagnosis.devices, ranks),
            Details::GpuCopies => devices::copies(tables, &self.diagnosis.devices, &share_lost),
            Details::Polling { call, calls_per_rank } => format!(
                "{} in {}: on average a rank makes {} such calls. Beyond the waiting for messages, they take {share_lost} of the run.",
                ranks_doing(ranks, "poll"),
                self.call_name(call),
                Count(calls_per_rank)
            ),
            Details::TracerOverhead { events_per_thread, event_cost_ns, stalled } => format!(
                "the measurement itself takes an estimated {share_lost} of the run: on average a thread records {} \
                 events{}, and is stalled for {stalled}.",
                Count(events_per_thread),
                event_cost_ns.map(|cost| format!(" at {cost:.0} ns each, as measured on its host")).unwrap_or_default()
            ),
            Details::Transfer { call, bottleneck, calls_per_rank, are_successes, bytes, time, route } => {
                let calls = counted(calls_per_rank, if are_successes { "successful call" } else { "call" });
                let size = Bytes(bytes.into());
                let limit = match bottleneck {
                    Bottleneck::Bandwidth => {
                        let rate = Bytes(u128::from(bytes) * 1_000_000_000 / u128::from(time.0.max(1)));
                        format!("of {size} each, at {rate} a second. Bandwidth is the limit")
                    }
                    Bottleneck::Latency => format!("of {size} and {time} each. Latency is the limit"),
                    Bottleneck::Setup => format!("of {time} each, which move no data of the program's"),
                };
                format!(
                    "with all partners ready, MPI takes {share_lost} of the run, most of it in {}: a rank makes {calls} {limit}.{}",
                    self.call_name(call),
                    route
                        .map(|(from, to)| format!(" The messages from rank {from} to rank {to} take longest."))
                        .unwrap_or_default()
                )
            }
            Details::SmallMessages { call, per_rank, largest_bytes, interval } => format!(
                "on average a rank sends {} messages of {} or less, one every {interval}. They take about {share_lost} \
                 of the run, most of it in {}.",
                Count(per_rank),
                Bytes(largest_bytes.into()),
                self.call_name(call)
            ),
            Details::OpenMpSerial { serial_ns, .. } if serial_ns < cost.0 as f64 => {
                "teams have fewer threads than the rank does, and the other workers are idle.".into()
            }
            Details::OpenMpSerial { serial_ns, function } => format!(
                "for up to {} of the run the main thread of {} computes outside every parallel region{}, and its workers are idle.",
                self.share(serial_ns),
                ranks.describe(),
                function.map_or(String::new(), |function| format!(
                    ", mostly in {}",
                    code::function_and_line(tables, function.spot)
                ))
            ),
            Details::OpenMpOverhead { region, visits_per_thread, interval } => format!(
                "with no thread waiting for another, the OpenMP runtime takes {share_lost} of the run.{}",
                region.map_or(String::new(), |region| {
                    format!(
                        " A thread comes to {} {}, once every {interval}.",
                        code::region_and_function(tables, region),
                        counted(visits_per_thread, "time")
                    )
                })
            ),
            Details::OpenMpBarrier { region } => format!(
                "waiting for the slowest thread of a team costs {share_lost} of the run, most of it in {}.",
                code::region_and_function(tables, region)
            ),
            Details::LockContention { call, kind } => format!(
                "{} costs {share_lost} of the run, most of it in {}.",
                if kind == WaitKind::Ordered {
                    "waiting for earlier iterations of an ordered loop"
                } else {
                    "waiting for a lock that another holds"
                },
                self.call_name(call)
            ),
            Details::NoProgress { call } => format!(
                "receives are posted in time, but the data moves only once {} back into MPI. Senders wait for that in {}.",
                ranks_doing(ranks, "come"),
                self.call_name(call)
            ),
            Details::LateSender { waiting_ns, call } => self.late("send", "its message is even sent", waiting_ns, call),
            Details::LateReceiver { waiting_ns, call } => {
                self.late("receive", "the receive is even posted", waiting_ns, call)
            }
            Details::LoadImbalance { most, mean, asleep, region, function, others_wait_in, hosts } => {
                let name = function.map(|function| code::function(tables, function.spot));
                let times = function.zip(name.as_ref()).map(|(function, name)| {
                    let line = code::line(tables, function.spot).map(|line| format!(", most of all at {line}"));
                    format!(
                        " By its samples, {name} takes {}{}.",
                        code::over_ranks(function.times),
                        line.unwrap_or_default()
                    )
                });
                let mut places: Vec<&str> =
                    name.as_deref().into_iter().chain(region.map(|region| self.region_name(region))).collect();
                places.dedup();
                format!(
                    "{} for up to {most} against a mean of {mean}{}.{}{}{}{}",
                    ranks_doing(ranks, if asleep.is_some() { "work" } else { "compute" }),
                    if places.is_empty() { String::new() } else { format!(", mostly in {}", places.join(" within ")) },
                    times.unwrap_or_default(),
                    asleep.map(|asleep| format!(" Of the difference, {asleep} is time asleep.")).unwrap_or_default(),
                    others_wait_in
                        .map(|call| format!(" The others wait in {}.", self.call_name(call)))
                        .unwrap_or_default(),
                    hosts.map(host_verdict).unwrap_or_default()
                )
            }
            Details::Serialisation { call } => format!(
                "ranks take turns: waiting for one another makes the run {cost} longer than its busiest rank needs{}.",
                call.map(|(call, _)| format!(". They wait in {}", self.call_name(call))).unwrap_or_default()
            ),
            Details::CollectiveMismatch { count, comm, number, parts: [one, other] } => format!(
                "ranks disagree on {}. The first is number {} on {}: {}, and {}.",
                counted(count, "collective"),
                number.saturating_add(1),
                tables.communicator_name(comm),
                collective_call(one),
                collective_call(other)
            ),
            Details::UnmatchedMessages { count, from, to, tag, comm } => format!(
                "{} {} that nobody receives. The first goes from rank {from} to rank {to} with tag {tag} on {}.",
                ranks_doing(ranks, "send"),
                counted(count, "message"),
                tables.communicator_name(comm)
            ),
            Details::UnfinishedRequests { count, rank, ref request } => format!(
                "{} {} without completing them, such as rank {rank}'s for {}.",
                ranks_doing(ranks, "start"),
                counted(count, "request"),
                describe_pending(self.trace, request)
            ),
            Details::Misuse(ref found) => misuse::message(self.trace, found),
        }
    }

    fn failure(
        &self,
        manner: Manner,
        time: Nanos,
        row: Option<RowId>,
        inside: Option<Place>,
        after: Option<Place>,
        taken_down: &RankList,
    ) -> String {
        let is_mpi = |call: Place| self.trace.tables().region(call.region).paradigm == Paradigm::Mpi;
        let how = match manner {
            Manner::Signal(signal) => format!("it got {} at {time}", signal_name(signal)),
            Manner::Exit(status) if inside.is_some_and(is_mpi) => {
                format!("an MPI error ended it with status {status} at {time}")
            }
            Manner::Exit(status) => format!("it exited with status {status} at {time}, without MPI_Finalize"),
            Manner::Abandoned(status) => format!("it exited with status {status} at {time} while it waited"),
            Manner::Abort(code) => format!("it called MPI_Abort with code {code} at {time}"),
            Manner::MpiError(code) => {
                let failed = self.trace.failure().map(|failure| &self.trace.processes()[failure.process as usize]);
                format!("MPI ended it at {time} for {}", describe_mpi_error(failed, code))
            }
            Manner::Killed => format!("it was killed by signal 9 (SIGKILL) at {time}"),
            Manner::Vanished => {
                format!("it was killed by signal 9 (SIGKILL) or lost with its host, and last seen at {time}")
            }
        };
        let thread_text = match row.map(|row| self.trace.row(row)) {
            Some(row) if row.thread == ThreadId::MAIN => String::new(),
            Some(row) => format!(", on {}", row.name()),
            None => ", on a thread that made no recorded call".into(),
        };
        let inside_text = inside.map(|call| format!(", in {}", self.call_name(call)));
        let after_text =
            after.filter(|_| !inside.is_some_and(is_mpi)).map(|call| format!(", after {}", self.call_name(call)));
        format!(
            "{} on {} {}: {how}{thread_text}{}{}.{}",
            self.finding.ranks.describe(),
            self.first_hosts(),
            if taken_down.is_empty() { "failed" } else { "went first" },
            inside_text.unwrap_or_default(),
            after_text.unwrap_or_default(),
            if taken_down.is_empty() { String::new() } else { format!(" It took down {}.", taken_down.describe()) }
        )
    }

    fn late(&self, verb: &str, awaited: &str, waiting_ns: f64, call: Place) -> String {
        format!(
            "{} late: on average a rank spends {} of the run waiting before {awaited}, most of it in {}.",
            ranks_doing(&self.finding.ranks, verb),
            self.share(waiting_ns),
            self.call_name(call)
        )
    }

    fn blocked_call(&self, &BlockedCall { rank, call, awaits }: &BlockedCall) -> String {
        let whom = match awaits {
            Awaited::Rank(other) => format!("for rank {other}"),
            Awaited::AnyRank => "for any rank, and none is left to send".into(),
            Awaited::EarlierRequest => {
                "for a request from before the summary's events, and no rank is left to answer it".into()
            }
            Awaited::Member(other) => format!("for rank {other}, which never reached it"),
            Awaited::Agreement => "while other members call a different collective".into(),
        };
        format!("rank {rank} waits in {} {whom}", self.region_name(call))
    }

    fn first_hosts(&self) -> String {
        let (named, others) = self.finding.hosts.split_at(self.finding.hosts.len().min(MOST_HOSTS_NAMED));
        if others.is_empty() { named.join(", ") } else { format!("{} and {} more", named.join(", "), others.len()) }
    }

    /// A part of the recorded time, such as `35%`.
    fn share(&self, time_ns: f64) -> String {
        format!("{:.0}%", 100.0 * time_ns / (self.diagnosis.recorded.0 as f64).max(1.0))
    }

    fn region_name(&self, region: RegionId) -> &str {
        if region == states::APPLICATION { "its own code" } else { &self.trace.tables().region(region).name }
    }

    /// Such as `MPI_Recv at halo.c:31`.
    fn call_name(&self, Place { region, site }: Place) -> String {
        let place = site.map(|site| format!(" at {}", self.trace.tables().sites[site.0 as usize].place()));
        let caller = site.and_then(|site| self.main_caller(region, site));
        let caller =
            caller.map(|spot| format!(" (mostly from {})", code::function_and_line(self.trace.tables(), spot)));
        format!("{}{}{}", self.region_name(region), place.unwrap_or_default(), caller.unwrap_or_default())
    }

    /// For a call in a wrapper, the place that leads to most of its time.
    fn main_caller(&self, region: RegionId, site: SiteId) -> Option<Spot> {
        let (tables, mut callers) = (self.trace.tables(), BTreeMap::<SiteId, u128>::new());
        for calls in self.diagnosis.call_sites.iter().filter(|calls| calls.region == region) {
            let own = tables.site(calls.site);
            if let Some(caller) = own.caller.filter(|_| own.without_path == site) {
                *callers.entry(tables.site(caller).without_path).or_default() += calls.time_ns;
            }
        }
        let (&caller, &time) = callers.iter().max_by_key(|&(_, time)| time)?;
        tables.spots_on_path(caller).next().filter(|_| callers.len() > 1 && 2 * time > callers.values().sum())
    }

    /// A library may stand between the program and the call.
    fn file_call(&self, call: Place) -> String {
        let tables = self.trace.tables();
        let caller =
            call.site.map(|site| format!(", called from {}", code::function_and_line(tables, tables.own_spot(site))));
        format!("{}{}", self.region_name(call.region), caller.unwrap_or_default())
    }
}

fn signal_name(signal: u32) -> String {
    // These numbers are the same on x86-64 and AArch64.
    const NAMES: [&str; 15] = [
        "HUP", "INT", "QUIT", "ILL", "TRAP", "ABRT", "BUS", "FPE", "KILL", "USR1", "SEGV", "USR2", "PIPE", "ALRM",
        "TERM",
    ];
    let name = NAMES.get(signal.wrapping_sub(1) as usize).map(|name| format!(" (SIG{name})"));
    format!("signal {signal}{}", name.unwrap_or_default())
}

fn slower_cores(SlowerCores { ipc, gigahertz, instructions_per_nanosecond }: SlowerCores) -> String {
    let ipc = ipc.map(|(slow, usual)| format!("an IPC of {slow:.2} against {usual:.2}"));
    let frequency = gigahertz.map(|(slow, usual)| format!("{slow:.2} GHz against {usual:.2}"));
    let figures: Vec<_> = ipc.into_iter().chain(frequency).collect();
    if figures.is_empty() {
        let (slow, usual) = instructions_per_nanosecond;
        return format!("runs at {slow:.2} instructions a nanosecond against {usual:.2}");
    }
    format!("runs at {}", figures.join(" and "))
}

fn host_verdict(verdict: HostVerdict) -> &'static str {
    match verdict {
        HostVerdict::EquallyFastCores => {
            " They fill whole hosts, but they run instructions as fast as the others: they have more work."
        }
        HostVerdict::MoreMessages => {
            " They fill whole hosts, but they also send more than the others, which points to more work and not to slow \
             hosts."
        }
        HostVerdict::OneRankEach => {
            " Each is alone on its host, so the trace cannot tell more work from a slow host: run again with the ranks \
             placed otherwise."
        }
    }
}

fn collective_call(CollectiveCall { rank, op, root }: CollectiveCall) -> String {
    let root = root.map(|root| format!(" with root {root}")).unwrap_or_default();
    format!("rank {rank} calls {}{root}", op.label())
}

fn capitalised(text: &str) -> String {
    let mut letters = text.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}

/// `verb` with its ending for `ranks`: `rank 1 waits`, `ranks 1-2 wait`.
fn ranks_doing(ranks: &RankList, verb: &str) -> String {
    format!("{} {verb}{}", ranks.describe(), if ranks.len() == 1 { "s" } else { "" })
}
