//! Numbers and names as they are shown.

use std::collections::BTreeSet;

use rankline_analysis::Region;
use rankline_analysis::format::{CopyDirection, RegionId, Role};
pub use rankline_analysis::units::counted;
use rankline_analysis::units::{Bytes, Count, TotalTime};
use rankline_analysis::{Frame, FunctionId, Nanos, RowId, RowSet, Tables, Trace, base_name};

/// Four significant digits and a unit.
pub fn duration(nanos: impl Into<u128>) -> String {
    const HOUR: u128 = 3_600_000_000_000;
    match nanos.into() {
        // Sums over many ranks.
        nanos if nanos >= 100 * HOUR => format!("{} h", count(((nanos + HOUR / 2) / HOUR) as u64)),
        nanos => TotalTime(nanos).to_string().replace("us", "µs"),
    }
}

/// The name and the size of the largest unit that `nanos` fills.
pub fn unit_of(nanos: u64) -> (&'static str, u64) {
    match nanos {
        0..1_000 => ("ns", 1),
        1_000..1_000_000 => ("µs", 1_000),
        1_000_000..1_000_000_000 => ("ms", 1_000_000),
        _ => ("s", 1_000_000_000),
    }
}

/// `nanos` in `unit`, with the digits that tell apart times `resolution` apart. No float is involved.
pub fn in_unit(nanos: u64, (name, scale): (&str, u64), resolution: u64) -> String {
    let decimals = scale.ilog10().saturating_sub(resolution.max(1).ilog10());
    if decimals == 0 {
        return format!("{} {name}", nanos / scale);
    }
    let fraction = nanos % scale / (scale / 10u64.pow(decimals));
    format!("{}.{fraction:0width$} {name}", nanos / scale, width = decimals as usize)
}

/// A moment in the trace, to `resolution` nanoseconds.
pub fn moment(time: Nanos, resolution: u64) -> String {
    if time.0 == 0 { "0 s".into() } else { in_unit(time.0, unit_of(time.0), resolution) }
}

pub fn count(value: u64) -> String {
    Count(value).to_string()
}

/// `1.2k`, `35M`.
pub fn short_count(value: u64) -> String {
    let (mut value, mut unit) = (value as f64, 0);
    while value >= 999.5 {
        (value, unit) = (value / 1000.0, unit + 1);
    }
    let decimals = usize::from(value < 9.95 && value.fract() != 0.0);
    format!("{value:.decimals$}{}", ["", "k", "M", "G", "T", "P", "E"][unit])
}

pub fn bytes(value: impl Into<u128>) -> String {
    Bytes(value.into()).to_string()
}

/// A counter's value in its `unit`, with three or four digits.
pub fn quantity(value: f64, unit: &str) -> String {
    let (unit, per) = unit.strip_suffix("/s").map_or((unit, ""), |unit| (unit, "/s"));
    let number = match (value.abs(), unit) {
        (_, "B" | "bytes") if value >= 0.0 => return format!("{}{per}", bytes(value as u128)),
        (_, "ns") if value >= 0.0 => return format!("{}{per}", duration(value as u128)),
        (size @ 1e4..1e15, _) => {
            let power = (size.log10() / 3.0) as usize;
            let digits = value / 1000f64.powi(power as i32);
            format!("{digits:.*}{}", 2 - digits.abs().log10() as usize % 3, ["", "k", "M", "G", "T", "P"][power])
        }
        (0.0 | 0.01..1e4, _) => format!("{}", (value * 100.0).round() / 100.0),
        _ => format!("{value:.2e}"),
    };
    let unit = one_line(unit.trim_matches('#'));
    format!("{number}{}{unit}{per}", if unit.is_empty() { "" } else { " " })
}

/// `file.c:32`; without debug information the module, and without a function's name the offset too.
pub fn frame_place(tables: &Tables, frame: &Frame) -> String {
    match (tables.line_of(frame), frame.site.map(|site| &tables.sites[site.0 as usize])) {
        (Some((file, line)), _) => format!("{}:{line}", base_name(file)),
        (None, Some(site)) if site.locations[0].function.is_empty() => site.line_or_offset(),
        _ => base_name(&tables.function(frame.function).module).into(),
    }
}

pub fn percent(fraction: f64) -> String {
    if fraction > 0.0 && fraction < 0.0005 { "<0.1%".into() } else { format!("{:.1}%", fraction * 100.0) }
}

/// A name from a trace as one line of bounded length. XML forbids most control characters even when escaped.
pub fn one_line(name: &str) -> String {
    const LONGEST: usize = 300;
    let is_unprintable = |c: char| c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}');
    let mut line: String = name.chars().take(LONGEST).map(|c| if is_unprintable(c) { ' ' } else { c }).collect();
    line.extend(name.chars().nth(LONGEST).map(|_| '…'));
    line
}

/// A C++ function by its class and name alone.
pub fn short_function(name: &str) -> String {
    // Python has names such as `solve.<locals>.<listcomp>`.
    if name.contains(".<") {
        return one_line(&name.replace(".<locals>", ""));
    }
    let name = name.replace("(anonymous namespace)::", "");
    let (mut bare, mut depth) = (String::new(), 0u32);
    for letter in name.chars() {
        let is_sign = bare.trim_end_matches(|c: char| c.is_ascii_punctuation()).ends_with("operator");
        match letter {
            '(' if depth == 0 && !bare.ends_with("operator") => break,
            '<' if !is_sign => depth += 1,
            '>' if depth > 0 => depth -= 1,
            _ if depth == 0 => bare.push(letter),
            _ => {}
        }
    }
    // A template's name starts with the type that it returns.
    let start = bare[..bare.find("operator").unwrap_or(bare.len())].rfind(' ').map_or(0, |blank| blank + 1);
    let start = bare.rmatch_indices("::").nth(1).map_or(start, |(colons, _)| start.max(colons + 2));
    one_line(if bare[start..].is_empty() { &name } else { &bare[start..] })
}

/// Such as `8 MiB from host to device`.
pub fn copy(direction: CopyDirection, size: u64) -> String {
    let way = match direction {
        CopyDirection::Unknown | CopyDirection::Fill => "",
        CopyDirection::HostToDevice => " from host to device",
        CopyDirection::DeviceToHost => " from device to host",
        CopyDirection::WithinDevice => " within the device",
        CopyDirection::BetweenDevices => " between devices",
        CopyDirection::HostToHost => " within the host",
    };
    format!("{}{way}", bytes(size))
}

/// A kernel's long name loses what it has in common with its neighbours: its namespaces, its type and its parameters.
pub fn region_name(region: &Region) -> String {
    const LONGEST_KEPT: usize = 60;
    let name = if region.role == Role::Kernel { region.name.trim_start_matches("void ") } else { &region.name };
    if region.role != Role::Kernel || name.len() <= LONGEST_KEPT {
        return one_line(name);
    }
    let name = name.replace("(anonymous namespace)::", "");
    let (mut short, mut depth) = (String::new(), 0u32);
    for letter in name.chars() {
        match letter {
            '(' if depth == 0 => break,
            '<' => depth += 1,
            '>' => depth = depth.saturating_sub(1),
            _ => {}
        }
        short.push(letter);
        if let Some(scope) = short.strip_suffix("::").filter(|scope| scope.ends_with(char::is_alphanumeric)) {
            short.truncate(scope.trim_end_matches(|letter: char| letter.is_alphanumeric() || letter == '_').len());
        }
    }
    one_line(if short.is_empty() { &name } else { &short })
}

/// The name of a region, or of a sampled function as [`crate::palette::Palette::state_of`] numbers it.
pub fn state_name(tables: &Tables, state: RegionId) -> String {
    match state.0.checked_sub(tables.regions.len() as u32) {
        Some(function) => format!("~{}", short_function(&tables.function(FunctionId(function)).name)),
        None => region_name(tables.region(state)),
    }
}

/// `Rank 3`, with the thread if the rank has several.
pub fn row_name(trace: &Trace, row: RowId) -> String {
    let process = trace.process_of(row);
    match process.rows.len() {
        1 => format!("Rank {}", process.rank),
        _ => format!("Rank {}, {}", process.rank, one_line(&trace.row(row).name())),
    }
}

/// `node1`, or `node1, node2 and 7 more`.
pub fn hosts(trace: &Trace, rows: &RowSet) -> String {
    const MOST_NAMED: usize = 2;
    let hosts: BTreeSet<u32> = rows.iter().map(|row| trace.process_of(row).host).collect();
    let names = hosts.iter().take(MOST_NAMED).map(|&host| one_line(&trace.tables().hosts[host as usize]));
    let rest = if hosts.len() > MOST_NAMED {
        format!(" and {} more", count((hosts.len() - MOST_NAMED) as u64))
    } else {
        String::new()
    };
    names.collect::<Vec<_>>().join(", ") + &rest
}

/// The trace's file name.
pub fn trace_name(trace: &Trace) -> String {
    one_line(&trace.path().file_name().unwrap_or(trace.path().as_os_str()).to_string_lossy())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn moments_keep_every_nanosecond_of_a_day() {
        assert_eq!(moment(Nanos(86_399_000_000_007), 1), "86399.000000007 s");
        assert_eq!(moment(Nanos(1_250_999_999), 10_000_000), "1.25 s");
        assert_eq!(moment(Nanos(12_500), 500), "12.5 µs");
    }

    #[test]
    fn functions_lose_their_namespaces_templates_and_parameters() {
        for (name, short) in [
            ("LAMMPS_NS::PairLJCut::compute(int, int)", "PairLJCut::compute"),
            ("void gmx::(anonymous namespace)::run<std::pair<int, int>, f(int)>(a::B const&) const", "gmx::run"),
            ("std::vector<int, std::allocator<int> >::operator[](unsigned long)", "vector::operator[]"),
            ("Less::operator()(int)", "Less::operator()"),
            ("bool operator<(A, A)", "operator<"),
            ("operator new(unsigned long)", "operator new"),
            ("(unnamed code in libm.so.6)", "(unnamed code in libm.so.6)"),
            ("solver::meet", "solver::meet"),
            ("heavy.<locals>.<listcomp>", "heavy.<listcomp>"),
        ] {
            assert_eq!(short_function(name), short);
        }
    }

    #[test]
    fn large_numbers_stay_readable() {
        assert_eq!([999, 1_250, 999_999, 35_000_000, u64::MAX].map(short_count), ["999", "1.2k", "1.0M", "35M", "18E"]);
        let quantities = [(12_345.0, "#"), (-2.5e8, "W"), (0.126, ""), (1536.0, "B/s"), (2e6, "ns")];
        let shown = quantities.map(|(value, unit)| quantity(value, unit));
        assert_eq!(shown, ["12.3k", "-250M W", "0.13", "1.5 KiB/s", "2.000 ms"]);
    }
}
