//! The `rankline` command.

mod across_nodes;
mod arguments;
mod commands;
mod doctor;
mod last_resort;
mod opening;
mod otf2_input;
mod output_file;
mod record;
mod report_output;
#[cfg(feature = "window")]
mod serving;
mod terminal;

use std::process::ExitCode;

use clap::Parser;

/// Record what every rank and thread of a parallel program does, and see it on a timeline
#[derive(Parser)]
#[command(name = "rankline", version)]
enum Command {
    Record(commands::record::Arguments),
    View(commands::view::Arguments),
    Render(commands::render::Arguments),
    Info(commands::info::Arguments),
    Report(commands::report::Arguments),
    Compare(commands::compare::Arguments),
    Dump(commands::dump::Arguments),
    Convert(commands::convert::Arguments),
    Index(commands::index::Arguments),
    Doctor(commands::doctor::Arguments),
    JobScript(commands::job_script::Arguments),
    #[command(hide = true)]
    ReleaseFiles(commands::release_files::Arguments),
}

fn run(command: Command) -> anyhow::Result<ExitCode> {
    if !matches!(command, Command::Record(_) | Command::Doctor(_) | Command::JobScript(_)) {
        last_resort::prepare()?;
    }
    match command {
        Command::Record(arguments) => commands::record::run(arguments),
        Command::View(arguments) => commands::view::run(arguments).map(|()| ExitCode::SUCCESS),
        Command::Render(arguments) => commands::render::run(arguments).map(|()| ExitCode::SUCCESS),
        Command::Info(arguments) => commands::info::run(arguments).map(|()| ExitCode::SUCCESS),
        Command::Report(arguments) => commands::report::run(arguments),
        Command::Compare(arguments) => commands::compare::run(arguments),
        Command::Dump(arguments) => commands::dump::run(arguments).map(|()| ExitCode::SUCCESS),
        Command::Index(arguments) => commands::index::run(arguments),
        Command::Convert(arguments) => commands::convert::run(arguments).map(|()| ExitCode::SUCCESS),
        Command::Doctor(arguments) => commands::doctor::run(arguments).map(|()| ExitCode::SUCCESS),
        Command::JobScript(arguments) => commands::job_script::run(arguments).map(|()| ExitCode::SUCCESS),
        Command::ReleaseFiles(arguments) => commands::release_files::run(arguments).map(|()| ExitCode::SUCCESS),
    }
}

fn main() -> ExitCode {
    run(Command::parse()).unwrap_or_else(|error| terminal::report_failure(&error))
}
