use std::io::{self, Write};

/// The line of each script that names the program.
const PROGRAM_LINE: &str = "program=(./app)";

/// Print a batch script that records a program, puts the report in the job's log and exports OTF2
#[derive(clap::Args)]
pub struct Arguments {
    /// The scheduler that will run the script
    #[arg(ignore_case = true)]
    scheduler: Scheduler,
    /// Record a summary, which does not grow and so can be left on for every job
    #[arg(long)]
    summary: bool,
    /// The program with its arguments, without the launcher
    #[arg(value_name = "COMMAND", default_value = "./app", trailing_var_arg = true)]
    command: Vec<String>,
}

#[derive(clap::ValueEnum, Clone, Copy)]
enum Scheduler {
    Slurm,
    /// PBS Pro or OpenPBS
    Pbs,
}

pub fn run(arguments: Arguments) -> anyhow::Result<()> {
    let words: Vec<_> = arguments.command.iter().map(Into::into).collect();
    if let Some(at) = crate::record::launchers::position(&words) {
        anyhow::bail!("the script starts the ranks itself; leave out {} and its options", arguments.command[at]);
    }
    let script = match arguments.scheduler {
        Scheduler::Slurm => include_str!("../../job-scripts/slurm.sh"),
        Scheduler::Pbs => include_str!("../../job-scripts/pbs.sh"),
    };
    let program = format!("program=({})", shlex::try_join(arguments.command.iter().map(String::as_str))?);
    let script = if arguments.summary { always_on(script) } else { script.into() };
    Ok(io::stdout().write_all(script.replacen(PROGRAM_LINE, &program, 1).as_bytes())?)
}

/// An export would hold only the last seconds.
fn always_on(script: &str) -> String {
    let script = script.replacen(" record --sample ", " record --summary --sample ", 1).replacen(
        "These also run",
        "This also runs",
        1,
    );
    script.split_inclusive('\n').filter(|line| !line.starts_with("rankline convert")).collect()
}
