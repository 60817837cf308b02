//! `view --web`: starts the server, says how to reach it, and ends it in good order.

use std::io::Write;
use std::time::Duration;

use indicatif::HumanDuration;
use rankline_trace_format::Nanos;
use rankline_viewer::Options;
use rankline_viewer::web::{Ending, Endpoint, Server};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

/// Standard error may be a terminal that has gone with its ssh session.
fn say(line: std::fmt::Arguments) {
    let _ = writeln!(std::io::stderr(), "{line}");
}

pub fn serve(endpoint: Endpoint, options: Options, idle_limit: Nanos) -> anyhow::Result<()> {
    let patience = Duration::from_nanos(idle_limit.0);
    anyhow::ensure!(
        patience.as_secs() > 0,
        "--idle-limit leaves no time to connect; give a second or more, such as 8h"
    );
    // A broken connection hangs up, and the view has to outlive that.
    let mut signals = Signals::new([SIGINT, SIGTERM, SIGHUP])?;
    let server = Server::new(endpoint, options)?;
    let stopper = server.stopper();
    std::thread::spawn(move || signals.forever().filter(|&signal| signal != SIGHUP).for_each(|_| stopper.stop()));

    let user = std::env::var("USER").map_or(String::new(), |user| user + "@");
    let host = rustix::system::uname().nodename().to_string_lossy().into_owned();
    writeln!(std::io::stdout(), "{}", server.address())?;
    say(format_args!("On your own machine, run this and then open the address above:"));
    say(format_args!("    ssh -N -L {} {user}{host}", shlex::try_quote(&server.forwarding())?));
    say(format_args!("The viewer ends at Ctrl+C, or after {} with no browser connected.", HumanDuration(patience)));
    match server.run(patience) {
        Ending::Quit => {}
        Ending::Deserted => {
            say(format_args!("No browser was connected for {}, so the viewer has ended.", HumanDuration(patience)))
        }
        Ending::Failed(why) => anyhow::bail!(why),
    }
    Ok(())
}
