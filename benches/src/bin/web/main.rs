//! `view --web` beside the window through TigerVNC, both over a slow relay. A picture counts once its last byte has come.

mod page;
mod relay;
mod script;
mod vnc;

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use anyhow::Context;
use clap::Parser;
use rankline_benches::{Shape, generate, on_trace, time};

use self::relay::Relay;
use self::script::{Figures, await_rest};

const IDLE_TIME: Duration = Duration::from_secs(20);

#[derive(Parser)]
struct Arguments {
    #[arg(long, default_value_t = 100_000_000)]
    events: u64,
    /// Each is one shape
    #[arg(long, value_delimiter = ',', default_value = "16,1000")]
    ranks: Vec<u32>,
}

/// A process that ends with this value.
struct Running(Child);

impl Running {
    /// With the first line that it prints.
    fn start(command: &mut Command) -> anyhow::Result<(Self, String)> {
        let child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn();
        let mut running = Self(child.with_context(|| format!("cannot run {}", command.get_program().display()))?);
        let mut lines = BufReader::new(running.0.stdout.take().context("it has a pipe")?).lines();
        Ok((running, lines.next().context("it has ended at once")??))
    }

    /// In the kernel's ticks of 10 ms.
    fn cpu_time(&self) -> anyhow::Result<u64> {
        let facts = std::fs::read_to_string(format!("/proc/{}/stat", self.0.id()))?;
        Ok(facts.split(' ').skip(13).take(2).map(str::parse::<u64>).sum::<Result<_, _>>()?)
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = Command::new("kill").arg(self.0.id().to_string()).status();
        let _ = self.0.wait();
    }
}

fn viewer(trace: &Path, state: &str) -> anyhow::Result<Command> {
    let mut command = on_trace("view", trace)?;
    command.env("XDG_STATE_HOME", trace.with_file_name(state));
    Ok(command)
}

fn through_browser(trace: &Path) -> anyhow::Result<Figures> {
    let (server, address) = Running::start(viewer(trace, "web-state")?.arg("--web"))?;
    let (port, path) = address.trim_start_matches("http://127.0.0.1:").split_once('/').context("it has a path")?;
    let relay = Relay::to(port.parse()?)?;
    let mut page = page::Page::connect(&relay, path)?;
    let figures = script::run(&mut page, &relay)?;
    // The last exact picture may still be at work.
    await_rest(&mut page, IDLE_TIME / 2)?;
    let before = (relay.bytes(), server.cpu_time()?);
    await_rest(&mut page, IDLE_TIME)?;
    let (bytes, milliseconds) = (relay.bytes() - before.0, 10 * (server.cpu_time()? - before.1));
    println!("  left alone for {IDLE_TIME:?}: {bytes} bytes, {milliseconds} ms of CPU time");
    Ok(figures)
}

fn through_vnc(trace: &Path) -> anyhow::Result<Figures> {
    let port = std::net::TcpListener::bind("127.0.0.1:0")?.local_addr()?.port();
    let options = "-displayfd 1 -geometry 1600x900 -depth 24 -localhost -SecurityTypes None -nolisten tcp -rfbport";
    let (_desktop, display) = Running::start(Command::new("Xtigervnc").args(options.split(' ')).arg(port.to_string()))?;
    let display = format!(":{display}");
    let _window = Running(viewer(trace, "state")?.env("DISPLAY", &display).env("LIBGL_ALWAYS_SOFTWARE", "1").spawn()?);
    // There is no window manager to give it the keys.
    let focus = "search --sync --onlyvisible --name rankline.-.Rankline windowfocus --sync";
    time(Command::new("xdotool").args(focus.split(' ')).env("DISPLAY", &display))?;
    let relay = Relay::to(port)?;
    let mut client = vnc::Vnc::connect(&relay)?;
    await_rest(&mut client, Duration::from_secs(1))?;
    script::run(&mut client, &relay)
}

fn main() -> anyhow::Result<()> {
    let Arguments { events, ranks } = Arguments::parse();
    for ranks in ranks {
        println!("{ranks} ranks, {events} events");
        let folder = tempfile::tempdir()?;
        let trace = folder.path().join("generated.rankline");
        generate(&trace, &Shape::new(ranks, events))?;
        // So that neither has to make the index or the findings.
        time(&mut on_trace("report", &trace)?)?;
        let (ours, peer) = (through_browser(&trace)?, through_vnc(&trace)?);
        println!("  --web     {ours}\n  TigerVNC  {peer}");
        println!("  bytes against TigerVNC's: {:.2} (must: 1)", ours.bytes as f64 / peer.bytes as f64);
    }
    Ok(())
}
