//! Each finding's name, its evidence in a sentence or two, and what to try next.

use rankline_analysis::format::RegionId;
use rankline_analysis::units::{Bytes, Count, counted};
use rankline_analysis::{
    Awaited, BlockedCall, CollectiveCall, Details, Diagnosis, Finding, HostVerdict, Nanos, RankList, SlowerCores,
    Trace, states,
};

use super::warnings::describe_pending;

const MOST_HOSTS_NAMED: usize = 8;

pub struct FindingText {
    /// Its name in JSON and in the report.
    pub kind: &'static str,
    pub message: String,
    pub advice: String,
}

impl FindingText {
    pub fn new(trace: &Trace, diagnosis: &Diagnosis, finding: &Finding) -> Self {
        let message = Context { trace, diagnosis, finding }.message();
        Self { kind: kind(&finding.details), message: capitalised(&message), advice: advice(finding) }
    }
}

fn kind(details: &Details) -> &'static str {
    match details {
        Details::Deadlock { .. } => "deadlock",
        Details::Hang { .. } => "hang",
        Details::SlowHost { .. } => "slow_host",
        Details::Oversubscription { .. } => "oversubscription",
        Details::SlowIo { .. } => "slow_io",
        Details::Polling { .. } => "polling",
        Details::TracerOverhead { .. } => "tracer_overhead",
        Details::SmallMessages { .. } => "small_messages",
        Details::OpenMpSerial { .. } => "openmp_serial",
        Details::OpenMpBarrier { .. } => "openmp_barrier",
        Details::LockContention { .. } => "lock_contention",
        Details::LateReceiver { .. } => "late_receiver",
        Details::LoadImbalance { .. } => "load_imbalance",
        Details::Serialisation { .. } => "serialisation",
        Details::LateSender { .. } => "late_sender",
        Details::CollectiveMismatch { .. } => "collective_mismatch",
        Details::UnmatchedMessages { .. } => "unmatched_messages",
        Details::UnfinishedRequests { .. } => "unfinished_requests",
    }
}

fn advice(finding: &Finding) -> String {
    let advice = match finding.details {
        Details::Deadlock { .. } => {
            "More time will not help. Make every rank call its collectives in the same order, check tags and peers, and \
             break a cycle of blocking calls with MPI_Sendrecv or MPI_Irecv."
        }
        Details::Hang { .. } => {
            "See what that rank does after its last call: an endless loop, a file or a lock. If it is just slow, ask for \
             more time."
        }
        Details::SlowHost { .. } => &format!(
            "Leave them out (Slurm: --exclude={}) and tell the site. If the same ranks are slow on other hosts, it is \
             their work.",
            finding.hosts.join(",")
        ),
        Details::Oversubscription { crowd: Some(_), .. } => {
            "Give each thread a core of its own: check the ranks per node, --cpus-per-task, --bind-to and OMP_NUM_THREADS."
        }
        Details::Oversubscription { crowd: None, .. } => {
            "Ask for whole nodes (Slurm: --exclusive), and look for processes that earlier jobs left behind."
        }
        Details::SlowIo { has_small_accesses: true, .. } => {
            "Gather the data into few large accesses, use the collective calls (MPI_File_write_all), and sync or close \
             less often."
        }
        Details::SlowIo { has_small_accesses: false, .. } => {
            "Write less or less often, let more ranks share the access, and stripe the file over more servers."
        }
        Details::Polling { .. } => "Do useful work between polls, or block in MPI_Wait. Then see which sender is late.",
        Details::TracerOverhead { .. } => {
            "Record again with --exclude for the regions with the most calls, and to a faster file system if it stalls."
        }
        Details::SmallMessages { .. } => {
            "Pack the values for each partner into one message, or use a derived datatype or a collective."
        }
        Details::OpenMpSerial { .. } => {
            "Put the serial stretches into parallel regions, or run with fewer threads and more ranks."
        }
        Details::OpenMpBarrier { .. } => {
            "Even out the iterations: try schedule(dynamic) or schedule(guided), and nowait where no barrier is needed."
        }
        Details::LockContention { .. } => {
            "Shorten the protected code, or replace it with a reduction, atomics or data that is private to each thread."
        }
        Details::LateReceiver { .. } => "Post the receive early with MPI_Irecv, or send with MPI_Isend and wait later.",
        Details::LoadImbalance { .. } => {
            "Divide the work more evenly: look at how the domain is split, and weight it by cost rather than by size."
        }
        Details::Serialisation { .. } => {
            "Break the chain: post all receives and sends before waiting for any, pipeline in smaller pieces, or drop \
             synchronisation between steps whose heaviest rank differs."
        }
        Details::LateSender { .. } => {
            "Send as soon as the data is ready, or receive with MPI_Irecv and do other work before waiting."
        }
        Details::CollectiveMismatch { .. } => {
            "All members must call a communicator's collectives in the same order and with the same root."
        }
        Details::UnmatchedMessages { .. } => {
            "Check the destination, tag and communicator. With larger messages or another MPI this can hang. If the \
             recording excluded the calls that receive, there is nothing to fix."
        }
        Details::UnfinishedRequests { .. } => {
            "Complete each request with MPI_Wait or MPI_Test before its buffer is used again, and before MPI_Finalize."
        }
    };
    advice.into()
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
            Details::Oversubscription { ref host, ref crowd } => {
                let cause = match crowd {
                    Some((threads, cores)) => {
                        format!(", {} share {} ({cores})", counted(*threads, "thread"), counted(cores.len(), "core"))
                    }
                    None => " the job has enough cores, so something else is running on them".into(),
                };
                format!(
                    "{} for a core for about {share_lost} of the run. On {host}{cause}.",
                    ranks_doing(ranks, "wait")
                )
            }
            Details::SlowIo { call, bytes_per_second, .. } => {
                let io = self.diagnosis.io;
                let accesses = io.read.count + io.written.count;
                let sizes = io.read.bytes.saturating_add(io.written.bytes).checked_div(accesses).map(|size| {
                    let (size, rate) = (Bytes(size.into()), Bytes(bytes_per_second));
                    format!(": {} of {size} on average, {rate} a second in all", counted(accesses, "access"))
                });
                let place = call.map(|call| format!(", most of it in {}", self.call_name(call))).unwrap_or_default();
                format!("file access takes {share_lost} of the run{place}{}.", sizes.unwrap_or_default())
            }
            Details::Polling { call, calls_per_rank } => format!(
                "{} in {}: on average a rank makes {} such calls and spends {share_lost} of the run in them.",
                ranks_doing(ranks, "poll"),
                self.call_name(call),
                Count(calls_per_rank)
            ),
            Details::TracerOverhead { events_per_thread, stalled } => format!(
                "the measurement itself takes an estimated {share_lost} of the run: on average a thread records {} \
                 events, and is stalled for {stalled}.",
                Count(events_per_thread)
            ),
            Details::SmallMessages { call, per_rank, largest_bytes, interval } => format!(
                "on average a rank sends {} messages of {} or less, one every {interval}. They take about {share_lost} \
                 of the run, most of it in {}.",
                Count(per_rank),
                Bytes(largest_bytes.into()),
                self.call_name(call)
            ),
            Details::OpenMpSerial { serial_ns } => format!(
                "for {} of the run the main thread computes outside every parallel region, and its workers are idle.",
                self.share(serial_ns)
            ),
            Details::OpenMpBarrier { region } => format!(
                "threads spend {share_lost} of the run waiting for the slowest of their team, most of it in {}.",
                self.region_name(region)
            ),
            Details::LockContention { region } => format!(
                "threads spend {share_lost} of the run waiting for a lock that another holds, most of it in {}.",
                self.region_name(region)
            ),
            Details::LateSender { waiting_ns, call } => self.late("send", "its message is even sent", waiting_ns, call),
            Details::LateReceiver { waiting_ns, call } => {
                self.late("receive", "the receive is even posted", waiting_ns, call)
            }
            Details::LoadImbalance { most, mean, region, others_wait_in, hosts } => format!(
                "{} for up to {most} against a mean of {mean}{}.{}{}",
                ranks_doing(ranks, "compute"),
                region.map(|region| format!(", mostly in {}", self.region_name(region))).unwrap_or_default(),
                others_wait_in.map(|call| format!(" The others wait in {}.", self.call_name(call))).unwrap_or_default(),
                hosts.map(host_verdict).unwrap_or_default()
            ),
            Details::Serialisation { call } => format!(
                "ranks take turns: even on a perfect network the run would last {cost} longer than its busiest rank \
                 computes{}.",
                call.map(|call| format!(". They wait in {}", self.call_name(call))).unwrap_or_default()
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
        }
    }

    fn late(&self, verb: &str, awaited: &str, waiting_ns: f64, call: RegionId) -> String {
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
            Awaited::Member(other) => format!("for rank {other}, which never reached it"),
            Awaited::Agreement => "while other members call a different collective".into(),
        };
        format!("rank {rank} waits in {} {whom}", self.region_name(call))
    }

    fn first_hosts(&self) -> String {
        let (named, others) = self.finding.hosts.split_at(self.finding.hosts.len().min(MOST_HOSTS_NAMED));
        if others.is_empty() { named.join(", ") } else { format!("{} and {} more", named.join(", "), others.len()) }
    }

    /// A part of the window, such as `35%`.
    fn share(&self, time_ns: f64) -> String {
        format!("{:.0}%", 100.0 * time_ns / (self.diagnosis.window.duration().0 as f64).max(1.0))
    }

    fn region_name(&self, region: RegionId) -> &str {
        if region == states::APPLICATION { "its own code" } else { &self.trace.tables().region(region).name }
    }

    /// An MPI function, with the place that calls it the longest: `MPI_Recv at halo.c:31`.
    fn call_name(&self, region: RegionId) -> String {
        let site = self.diagnosis.call_sites.iter().find(|site| site.region == region);
        let place = site.map(|site| format!(" at {}", self.trace.tables().sites[site.site.0 as usize].place()));
        format!("{}{}", self.region_name(region), place.unwrap_or_default())
    }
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
