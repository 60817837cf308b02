//! `rankline record`: runs a program with the tracer preloaded.

use std::ffi::OsString;
use std::io::ErrorKind;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::ExitCode;

use rankline_setup::settings::{self, Patterns, parse_period, parse_ranks, parse_size, parse_switch, parse_time};
use rankline_setup::{LaunchVariables, Launcher, counters, folder, random_id};
use rankline_trace_format::RankList;

use crate::record::library::{self, Reach};
use crate::record::programs::Obstacle;
use crate::record::silence::Silence;
use crate::record::{child, launchers, programs, summary};
use crate::terminal;

/// Run a program and record what its ranks and threads do
///
/// Use it inside the launcher (srun rankline record -- ./app) or around it (rankline record -- mpirun -n 8 ./app).
#[derive(clap::Args)]
pub struct Arguments {
    /// The folder to record in; if it is taken, a free name beside it [default: run.rankline, or run-JOB.rankline]
    #[arg(short, long, value_name = "TRACE", env = settings::OUTPUT)]
    output: Option<OsString>,
    /// Keep totals for the whole run and events only for its last seconds, so that the trace does not grow
    #[arg(long, env = settings::SUMMARY, value_parser = switch(settings::SUMMARY))]
    summary: bool,
    /// Keep the events of this much time before the end; implies --summary [default: 10s]
    #[arg(long, value_name = "TIME", env = settings::KEEP_LAST, value_parser = checked(settings::KEEP_LAST, parse_time))]
    keep_last: Option<String>,
    /// Sample the call stack of every thread, to see where the time between calls goes
    #[arg(long, env = settings::SAMPLE, value_parser = switch(settings::SAMPLE))]
    sample: bool,
    /// Sample each time that a thread has used this much processor time; implies --sample [default: 5ms]
    #[arg(long, value_name = "TIME", env = settings::SAMPLE_PERIOD, value_parser = checked(settings::SAMPLE_PERIOD, parse_period))]
    sample_period: Option<String>,
    /// Record CUDA's kernels, copies, launches and synchronisation too; needs the CUPTI of CUDA 11.8 to 13. It has been tested on a stand-in, and has not met a real GPU
    #[arg(long, env = settings::GPU, value_parser = switch(settings::GPU))]
    gpu: bool,
    /// Record what `report` needs to find the MPI errors that a run survives: wrong types, buffers in use, unsafe orders
    #[arg(long, env = settings::CHECK, value_parser = switch(settings::CHECK))]
    check: bool,
    /// Read these counters at the edges of every region: cycles,instructions,PAPI_L3_TCM,page-faults
    #[arg(long, value_name = "LIST", env = settings::COUNTERS, value_parser = checked(settings::COUNTERS, counters::parse_list))]
    counters: Vec<String>,
    /// Of the program's own regions and functions, record only these: 'solve*,halo_?'
    #[arg(long, value_name = "PATTERNS", env = settings::INCLUDE, value_parser = checked(settings::INCLUDE, Patterns::parse))]
    include: Vec<String>,
    /// Leave out these regions, functions or MPI calls: 'std::*,MPI_Iprobe'
    #[arg(long, value_name = "PATTERNS", env = settings::EXCLUDE, value_parser = checked(settings::EXCLUDE, Patterns::parse))]
    exclude: Vec<String>,
    /// Record only these ranks: 0-15,64
    #[arg(long, value_name = "LIST", env = settings::RANKS, value_parser = checked(settings::RANKS, parse_ranks))]
    ranks: Option<String>,
    /// Begin to record this long after the program starts: 30s, 5min
    #[arg(long, value_name = "TIME", env = settings::DELAY, value_parser = checked(settings::DELAY, parse_time))]
    delay: Option<String>,
    /// Record for this long
    #[arg(long, value_name = "TIME", env = settings::DURATION, value_parser = checked(settings::DURATION, parse_time))]
    duration: Option<String>,
    /// End the recording before the trace, all ranks together, grows past this: 500MB, 2GiB
    #[arg(long, value_name = "SIZE", env = settings::MAX_SIZE, value_parser = checked(settings::MAX_SIZE, parse_size))]
    max_size: Option<String>,
    /// Record nothing until the program calls MPI_Pcontrol(1)
    #[arg(long, env = settings::PAUSED, value_parser = switch(settings::PAUSED))]
    paused: bool,
    /// Record every call of tiny, very frequent functions, instead of only counting them
    #[arg(long, env = settings::NO_THROTTLE, value_parser = switch(settings::NO_THROTTLE))]
    no_throttle: bool,
    /// Leave out the calls that open, read and write files, other than MPI's
    #[arg(long, env = settings::NO_IO, value_parser = switch(settings::NO_IO))]
    no_io: bool,
    /// The program or the launcher, with its arguments
    #[arg(value_name = "COMMAND", required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

/// A mistyped variable must not cost a queued job its run. The tracer warns of it, and goes on without.
fn comes_from(variable: &str, text: &str) -> bool {
    std::env::var(variable).is_ok_and(|value| value == text)
}

/// Keeps the text of a value that the tracer will be able to parse. An empty variable counts as unset.
fn checked<T: 'static>(
    variable: &'static str,
    parse: fn(&str) -> Result<T, String>,
) -> impl Fn(&str) -> Result<String, String> + Clone {
    move |text| {
        if text.is_empty() || comes_from(variable, text) { Ok(text.into()) } else { parse(text).map(|_| text.into()) }
    }
}

fn switch(variable: &'static str) -> impl Fn(&str) -> Result<bool, String> + Clone {
    move |text| parse_switch(text).or_else(|problem| if comes_from(variable, text) { Ok(false) } else { Err(problem) })
}

impl Arguments {
    fn sampled_program(&self) -> Option<String> {
        let is_sampled = (self.sample || self.sample_period.is_some()) && launchers::position(&self.command).is_none();
        let program = is_sampled.then(|| programs::find(&self.command[0]))??;
        program.canonicalize().ok()?.into_os_string().into_string().ok()
    }

    fn chosen_ranks(&self) -> Option<RankList> {
        parse_ranks(self.ranks.as_deref()?).ok()
    }

    fn variables(&self) -> impl Iterator<Item = (&'static str, OsString)> {
        let switch = |on: bool| on.then(|| "1".to_owned());
        let values = [
            (settings::SUMMARY, switch(self.summary)),
            (settings::KEEP_LAST, self.keep_last.clone()),
            (settings::SAMPLE, switch(self.sample)),
            (settings::SAMPLE_PERIOD, self.sample_period.clone()),
            (settings::PROGRAM, self.sampled_program()),
            (settings::COUNTERS, Some(self.counters.join(","))),
            (settings::INCLUDE, Some(self.include.join(","))),
            (settings::EXCLUDE, Some(self.exclude.join(","))),
            (settings::RANKS, self.ranks.clone()),
            (settings::DELAY, self.delay.clone()),
            (settings::DURATION, self.duration.clone()),
            (settings::MAX_SIZE, self.max_size.clone()),
            (settings::PAUSED, switch(self.paused)),
            (settings::NO_THROTTLE, switch(self.no_throttle)),
            (settings::NO_IO, switch(self.no_io)),
            (settings::GPU, switch(self.gpu)),
            (settings::CHECK, switch(self.check)),
        ];
        values.into_iter().filter_map(|(name, value)| Some((name, value.filter(|value| !value.is_empty())?.into())))
    }
}

pub fn run(mut arguments: Arguments) -> anyhow::Result<ExitCode> {
    let restore_signal_actions = child::keep_signal_actions();
    let output = arguments.output.clone().filter(|path| !path.is_empty());
    let output = std::path::absolute(output.map_or_else(settings::default_output, PathBuf::from))?;
    let surrounding = Launcher::detect(&LaunchVariables::of_this_process());
    let surrounding = surrounding.filter(|_| launchers::position(&arguments.command).is_none());
    let launcher = surrounding.as_ref().filter(|launcher| !launcher.is_typed);
    let speaks = launcher.is_none_or(|launcher| launcher.speaks(arguments.chosen_ranks().as_ref()));
    // The launcher would have looked in the current folder too.
    if let Some(here) = launcher.and_then(|_| programs::find(&arguments.command[0])).filter(|at| at.starts_with(".")) {
        arguments.command[0] = here.into();
    }

    let record_id = random_id();
    let mut variables: Vec<_> = arguments.variables().collect();
    variables.push((settings::OUTPUT, output.clone().into()));
    variables.extend(launcher.is_none().then(|| (settings::RECORD_ID, record_id.to_string().into())));
    variables.extend(surrounding.is_some().then(|| (settings::TASK_RECORD_ID, record_id.to_string().into())));
    let tracer = library::provide(&output, if launcher.is_some() { Reach::ThisHost } else { Reach::AllHosts });
    if let Ok(tracer) = &tracer {
        variables.extend(library::variables(tracer));
        launchers::keep_preloaded(&mut arguments.command, tracer);
    }
    let mut silence = speaks.then(|| warn_of_obstacles(&arguments, tracer)).flatten();

    let mut command = launchers::forwarding(&arguments.command, &variables);
    restore_signal_actions(command.envs(variables));
    command.envs(silence.as_ref().and_then(Silence::address).map(|address| (settings::LISTENER, address)));
    let unstartable = |error| Ok(child::report_unstartable(&arguments.command[0], &error));
    if let Some(launcher) = launcher {
        if let Some(silence) = silence.filter(|_| programs::find(&arguments.command[0]).is_some()) {
            silence.watch_after_exec(launcher.rank);
        }
        return unstartable(command.exec());
    }
    let status = match child::run_to_end(&mut command) {
        Ok(status) => status,
        // `ulimit -u` leaves no room for a process besides the program.
        Err(error) if error.kind() == ErrorKind::WouldBlock => return unstartable(command.exec()),
        Err(error) => return unstartable(error),
    };
    let traces = folder::recorded_by(&output, record_id);
    summary::summarise(&traces, silence.as_mut().and_then(Silence::printed_notice).as_deref());
    if let Some(silence) = silence.filter(|_| traces.is_empty()) {
        silence.explain(None);
    }
    Ok(child::end_like(status))
}

/// Says beforehand what keeps the program from being recorded. If nothing does, the run has to tell.
fn warn_of_obstacles(arguments: &Arguments, tracer: anyhow::Result<PathBuf>) -> Option<Silence> {
    let untraced = tracer.as_ref().err().map(|error| format!("{error:#}; the program runs untraced"));
    let muted = "OMP_TOOL=disabled keeps LLVM's and Intel's OpenMP from being recorded; unset it";
    let obstacles = [
        untraced,
        programs::first_with(Obstacle::StaticMpi, &arguments.command),
        programs::are_openmp_tools_off().then(|| muted.into()),
    ];
    let is_clear = obstacles.iter().flatten().inspect(|obstacle| terminal::warn(obstacle)).count() == 0;
    Some(Silence::new(&tracer.ok().filter(|_| is_clear)?, &arguments.command, arguments.ranks.is_some()))
}
