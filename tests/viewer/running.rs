//! Processes that end with their test.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use rankline_test_support::{Scratch, rankline_path};

pub struct Running(pub Child);

impl Running {
    pub fn signal(&self, name: &str) {
        let _ = Command::new("kill").args([format!("-{name}"), self.0.id().to_string()]).status();
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        // Asked and not killed, so that a server removes its socket.
        if matches!(self.0.try_wait(), Ok(None)) {
            self.signal("TERM");
            let _ = self.0.wait();
        }
    }
}

/// `rankline view --web`, with its standard error in the file `said`.
pub struct WebViewer {
    pub process: Running,
    pub address: String,
    pub port: u16,
    pub token: String,
}

impl WebViewer {
    pub fn start(scratch: &Scratch, arguments: &[&str]) -> Self {
        let mut command = scratch.unlimited_command(rankline_path());
        command.args(["view", "--web"]).args(arguments).env("XDG_STATE_HOME", scratch.path("web-state"));
        command.stdout(Stdio::piped()).stderr(std::fs::File::create(scratch.path("said")).unwrap());
        let mut process = Running(command.spawn().unwrap());
        let address = BufReader::new(process.0.stdout.take().unwrap()).lines().next().expect("it starts").unwrap();
        let (port, token) = address.strip_prefix("http://127.0.0.1:").unwrap().split_once('/').unwrap();
        Self { process, port: port.parse().unwrap(), token: token.trim_end_matches('/').into(), address }
    }
}
