//! The findings about devices: their evidence, and what to try.

use rankline_analysis::format::CopyDirection;
use rankline_analysis::units::{Bytes, TotalTime, counted};
use rankline_analysis::{Devices, HostActivity, RankList, Tables};

/// A launch takes about as long as a kernel of this length.
const TINY_KERNEL_NS: u128 = 20_000;
/// A copy of less than this costs much the same whatever its size.
const SMALL_COPY_BYTES: u128 = 64 << 10;

fn whole_percent(share: f64) -> String {
    format!("{:.0}%", 100.0 * share)
}

fn mean_kernel_ns(devices: &Devices) -> Option<u128> {
    devices.kernels_ns.checked_div(devices.kernels.into())
}

fn has_tiny_kernels(devices: &Devices) -> bool {
    mean_kernel_ns(devices).is_some_and(|mean| mean < TINY_KERNEL_NS)
}

fn idle_ns(devices: &Devices) -> u128 {
    devices.idle.iter().map(|&(_, time)| time).sum()
}

fn is_idle_mostly_at_ends(devices: &Devices) -> bool {
    let is_used_in_turn = matches!(devices.idle.first(), Some((HostActivity::Waiting, _)));
    2 * devices.idle_at_ends_ns > idle_ns(devices) && !is_used_in_turn
}

/// Such as `computing 71%, in MPI 25%`.
pub fn idle_causes(devices: &Devices) -> Option<String> {
    const LEAST_NAMED: f64 = 0.03;
    let label = |activity| match activity {
        HostActivity::Computing => "computing",
        HostActivity::Mpi => "in MPI",
        HostActivity::Io => "in file I/O",
        HostActivity::Asleep => "asleep",
        HostActivity::Launching if has_tiny_kernels(devices) => "launching tiny kernels",
        HostActivity::Launching => "launching and synchronising",
        HostActivity::Copying => "staging copies",
        HostActivity::SettingUp => "allocating and setting up",
        HostActivity::Waiting => "waiting for another device",
    };
    let shares = devices.idle.iter().map(|&(activity, time)| (activity, time as f64 / idle_ns(devices) as f64));
    let named = shares.filter(|&(_, share)| share >= LEAST_NAMED);
    let causes: Vec<_> =
        named.map(|(activity, share)| format!("{} {}", label(activity), whole_percent(share))).collect();
    (!causes.is_empty()).then(|| causes.join(", "))
}

pub(super) fn idle(devices: &Devices) -> String {
    let share = whole_percent(1.0 - devices.factors.map_or(1.0, |factors| factors.orchestration));
    let mut message = match devices.loads.len() {
        1 => format!("the device is idle for {share} of the run."),
        count => format!("even the busiest of {count} devices is idle for {share} of the run."),
    };
    message.extend(idle_causes(devices).map(|causes| format!(" Meanwhile the host is {causes}.")));
    if let (Some((HostActivity::Launching, _)), Some(mean)) = (devices.idle.first(), mean_kernel_ns(devices)) {
        message += &format!(" There are {} of {} on average.", counted(devices.kernels, "kernel"), TotalTime(mean));
    }
    if is_idle_mostly_at_ends(devices) {
        let share = whole_percent(devices.idle_at_ends_ns as f64 / idle_ns(devices) as f64);
        message += &format!(" {share} of the idle time is before a device's first work or after its last.");
    }
    message
}

pub(super) fn idle_advice(devices: &Devices) -> &'static str {
    match devices.idle.first().map_or(HostActivity::Computing, |&(activity, _)| activity) {
        HostActivity::Waiting => "Give all devices their work before waiting for any of them.",
        _ if is_idle_mostly_at_ends(devices) => {
            "Most of it is start-up and ending, which a longer run makes up for. Judge the main loop with --start and --end."
        }
        HostActivity::Computing => {
            "Move that work to the device, or launch the next kernels before it, so that the two overlap."
        }
        HostActivity::Mpi => {
            "Launch the kernels that need no halo before the exchange, and hand device memory to MPI directly if it can \
             take it. If ranks wait for each other there, see why."
        }
        HostActivity::Io => "Read ahead and write behind on another thread, while the device works.",
        HostActivity::Asleep => {
            "Find what the host waits for, such as a data loader, and have that ready in advance. --sample names the line."
        }
        HostActivity::Launching if has_tiny_kernels(devices) => {
            "Fuse kernels, give each more work, or launch them as a CUDA graph. Synchronise only when a result is needed."
        }
        HostActivity::Launching => {
            "Synchronise only when a result is needed, so that the next kernel is queued while this one runs."
        }
        HostActivity::Copying => "Copy from and to pinned memory, or keep the data on the device.",
        HostActivity::SettingUp => "Allocate device memory once and use it again, or take it from a pool.",
    }
}

pub(super) fn imbalance(tables: &Tables, devices: &Devices, heavy: &RankList) -> String {
    let is_one_rank = tables.devices.windows(2).all(|pair| pair[0].processes == pair[1].processes);
    let times = || devices.loads.iter().map(|load| u128::from(load.kernels.0));
    let [most, least] = [times().max(), times().min()].map(|time| TotalTime(time.unwrap_or(0)));
    let mean = TotalTime(times().sum::<u128>() / devices.loads.len().max(1) as u128);
    let owners = (!is_one_rank).then(|| format!(" The busy ones belong to {}.", heavy.describe()));
    format!(
        "the busiest device runs kernels for {most}, the mean one for {mean} and the idlest for {least}.{}",
        owners.unwrap_or_default()
    )
}

pub(super) fn copies(tables: &Tables, devices: &Devices, share_lost: &str) -> String {
    let worst = devices.copies.get(devices.costliest_copy).map(|&(region, usage)| {
        let size = usage.bytes.map(|bytes| format!(" of {} on average", Bytes(bytes / u128::from(usage.count))));
        let (name, count) = (&tables.region(region).name, counted(usage.count, "transfer"));
        format!(" The costliest is \"{name}\": {count}{}, in {}.", size.unwrap_or_default(), TotalTime(usage.time_ns))
    });
    format!("copies that no kernel overlaps take {share_lost} of the run.{}", worst.unwrap_or_default())
}

pub(super) fn copies_advice(tables: &Tables, devices: &Devices) -> &'static str {
    let Some(&(region, usage)) = devices.copies.get(devices.costliest_copy) else { return "" };
    let is = |direction: CopyDirection| tables.region(region).name == direction.region_name();
    if is(CopyDirection::Fill) {
        "Clear only the memory that needs it, or let the kernel that writes it do that."
    } else if is(CopyDirection::WithinDevice) {
        "Swap pointers in place of copying, or let the kernel write where the data is needed."
    } else if usage.bytes.is_some_and(|bytes| bytes < SMALL_COPY_BYTES * u128::from(usage.count)) {
        "Keep the data on the device, or gather the small copies into few large ones."
    } else if is(CopyDirection::BetweenDevices) {
        "Enable peer access, and copy on another stream than the kernels."
    } else {
        "Keep the data on the device between kernels. Copy what is left from pinned memory, on another stream than the kernels."
    }
}
