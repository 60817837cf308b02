use std::io::{self, Write};
use std::path::PathBuf;

use rankline_analysis::{Row, Step};
use rankline_trace_format::Event;
use serde_json::{Map, Value, json};

use crate::arguments::{RankArguments, TimeArguments};
use crate::event_fields::describe;
use crate::opening::OpenArguments;
use crate::terminal::printable;

/// Print a trace's events, thread after thread
#[derive(clap::Args)]
pub struct Arguments {
    /// A trace, or an OTF2 archive
    trace: PathBuf,
    /// Print one JSON object on each line
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    time: TimeArguments,
    #[command(flatten)]
    ranks: RankArguments,
    #[command(flatten)]
    open: OpenArguments,
}

pub fn run(arguments: Arguments) -> anyhow::Result<()> {
    let trace = arguments.open.open(&arguments.trace)?;
    let range = arguments.time.range(trace.duration())?;
    let mut out = io::BufWriter::new(io::stdout().lock());
    let mut used = None;
    for row in arguments.ranks.rows(&trace)?.iter() {
        let mut cursor = trace.events_recycling(row, range, used.take())?;
        for step in cursor.by_ref() {
            let described = match step.event {
                Event::Recording { on } if step.inferred => {
                    Some((if on { "gap_end" } else { "gap_begin" }, Vec::new()))
                }
                _ if step.inferred => None,
                event => describe(event, trace.tables()),
            };
            if let Some((name, fields)) = described {
                let write = if arguments.json { write_json } else { write_text };
                write(&mut out, trace.row(row), &step, name, fields)?;
            }
        }
        cursor.finish()?;
        used = Some(cursor);
    }
    Ok(out.flush()?)
}

fn write_json(out: &mut dyn Write, row: &Row, step: &Step, name: &str, fields: Vec<(&str, Value)>) -> io::Result<()> {
    let head = [
        ("time_ns", json!(step.time)),
        ("rank", json!(row.rank)),
        ("thread", json!(row.thread)),
        ("event", json!(name)),
    ];
    writeln!(
        out,
        "{}",
        Value::Object(head.into_iter().chain(fields).map(|(key, value)| (key.into(), value)).collect::<Map<_, _>>())
    )
}

fn write_text(out: &mut dyn Write, row: &Row, step: &Step, name: &str, fields: Vec<(&str, Value)>) -> io::Result<()> {
    let (seconds, nanos) = (step.time.0 / 1_000_000_000, step.time.0 % 1_000_000_000);
    write!(out, "{seconds:>4}.{nanos:09} {:>6}:{:<3} {name:17}", row.rank, row.thread)?;
    for (key, value) in fields {
        match value {
            Value::Null if matches!(key, "peer" | "tag") => write!(out, " {key}=any")?,
            Value::Null => {}
            Value::String(text) if key == "region" => write!(out, " {}", printable(&text))?,
            Value::String(text) => write!(out, " {key}={}", printable(&text))?,
            value => write!(out, " {key}={value}")?,
        }
    }
    writeln!(out)
}
