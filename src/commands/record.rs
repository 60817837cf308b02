//! `rankline record`: runs a program with the tracer preloaded.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::ExitCode;

use rankline_setup::settings::{self, Patterns, Ranks, parse_period, parse_size, parse_switch, parse_time};
use rankline_setup::{Launcher, counters, folder, random_id};

use crate::record::library::{self, Reach};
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
    /// Sample the call stack of every thread, to see where the time between calls goes
    #[arg(long, env = settings::SAMPLE, value_parser = switch(settings::SAMPLE))]
    sample: bool,
    /// Sample each time that a thread has used this much processor time; implies --sample [default: 5ms]
    #[arg(long, value_name = "TIME", env = settings::SAMPLE_PERIOD, value_parser = checked(settings::SAMPLE_PERIOD, parse_period))]
    sample_period: Option<String>,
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
    #[arg(long, value_name = "LIST", env = settings::RANKS, value_parser = checked(settings::RANKS, Ranks::parse))]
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

    /// Settings under which less is recorded than the user may think.
    fn doubts(&self, launcher: Option<&Launcher>) -> impl Iterator<Item = String> {
        let ranks = self.ranks.as_deref().and_then(|ranks| Ranks::parse(ranks).ok());
        let absent =
            ranks.zip(launcher.and_then(|launcher| launcher.size)).filter(|(ranks, size)| ranks.first() >= *size);
        let absent =
            absent.map(|(ranks, size)| format!("--ranks {ranks} names none of the {size}, so nothing is recorded"));
        let muted = "OMP_TOOL=disabled keeps LLVM's and Intel's OpenMP from being recorded; unset it";
        absent.into_iter().chain(programs::are_openmp_tools_off().then(|| muted.into()))
    }

    fn variables(&self) -> impl Iterator<Item = (&'static str, OsString)> {
        let switch = |on: bool| on.then(|| "1".to_owned());
        let values = [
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
        ];
        values.into_iter().filter_map(|(name, value)| Some((name, value.filter(|value| !value.is_empty())?.into())))
    }
}

pub fn run(mut arguments: Arguments) -> anyhow::Result<ExitCode> {
    let output = arguments.output.clone().filter(|path| !path.is_empty());
    let output = std::path::absolute(output.map_or_else(settings::default_output, PathBuf::from))?;
    let launcher = Launcher::detect().filter(|_| launchers::position(&arguments.command).is_none());
    let speaks = launcher.as_ref().is_none_or(|launcher| launcher.rank == 0);
    // A launch of one process may be a shell, as under `srun --pty`, in which each `record` is a run of its own.
    let record_id = launcher.as_ref().is_none_or(|launcher| launcher.size == Some(1)).then(random_id);
    // The launcher would have looked in the current folder too.
    if let Some(here) =
        launcher.as_ref().and_then(|_| programs::find(&arguments.command[0])).filter(|at| at.starts_with("."))
    {
        arguments.command[0] = here.into();
    }

    let mut variables: Vec<_> = arguments.variables().collect();
    variables.push((settings::OUTPUT, output.clone().into()));
    variables.extend(record_id.map(|id| (settings::RECORD_ID, id.to_string().into())));
    let reach = if launcher.is_some() { Reach::ThisHost } else { Reach::AllHosts };
    match library::provide(&output, reach) {
        Ok(tracer) => {
            variables.extend(library::variables(&tracer));
            launchers::keep_preloaded(&mut arguments.command, &tracer);
        }
        Err(error) if speaks => terminal::warn(format_args!("{error:#}; the program runs untraced")),
        Err(_) => {}
    }
    let obstacle = speaks.then(|| programs::obstacle(&arguments.command)).flatten();
    obstacle.iter().for_each(terminal::warn);
    if speaks {
        arguments.doubts(launcher.as_ref()).for_each(terminal::warn);
    }

    let names: Vec<&str> = variables.iter().map(|(name, _)| *name).collect();
    let mut command = launchers::forwarding(&arguments.command, &names);
    child::keep_sigpipe(command.envs(variables));
    let (None, Some(record_id)) = (launcher, record_id) else {
        return Ok(child::report_unstartable(&arguments.command[0], &command.exec()));
    };
    let status = match child::run_to_end(&mut command) {
        Ok(status) => status,
        Err(error) => return Ok(child::report_unstartable(&arguments.command[0], &error)),
    };
    summary::summarise(&folder::recorded_by(&output, record_id), obstacle.is_some(), arguments.ranks.is_some());
    Ok(child::end_like(status))
}
