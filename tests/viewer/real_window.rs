//! The real command on a real X server.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use rankline_test_support::{Run, Scratch, rankline_path, require};
use serde_json::Value;

use crate::running::Running;
use crate::traces::{self, MS};
use crate::user::eventually;

struct Desktop {
    _server: Running,
    display: String,
    scratch: Scratch,
}

impl Desktop {
    fn new(options: &[&str]) -> Self {
        let mut command = Command::new("Xvfb");
        command.args(["-displayfd", "1", "-nolisten", "tcp", "-noreset", "-screen", "0", "1280x720x24"]).args(options);
        let mut server = Running(command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap());
        let number = BufReader::new(server.0.stdout.take().unwrap()).lines().next().expect("Xvfb starts").unwrap();
        Self { _server: server, display: format!(":{number}"), scratch: Scratch::default() }
    }

    fn command(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = self.scratch.command(program);
        command.env("DISPLAY", &self.display).env("XDG_STATE_HOME", self.scratch.path("state"));
        command
    }

    fn xdotool(&self, script: &str) -> String {
        self.command("xdotool").args(script.split(' ')).succeed().stdout.trim().into()
    }

    /// Starts the viewer, and gives it the keyboard once its title holds `title`.
    fn view(&self, arguments: &[&str], title: &str) -> Running {
        let viewer = Running(self.command(rankline_path()).arg("view").args(arguments).spawn().unwrap());
        // A search fails if a window closes under it, so --sync will not do.
        let search = ["search", "--onlyvisible", "--name", title, "windowfocus", "--sync"];
        eventually("the window opened", || self.command("xdotool").args(search).outcome().status == 0);
        viewer
    }

    fn screen(&self) -> Vec<u8> {
        self.command("import").args(["-window", "root", "-depth", "8", "rgb:-"]).output().unwrap().stdout
    }

    /// The part of the screen that is red, as MPI is.
    fn red_part(&self) -> f64 {
        let screen = self.screen();
        let is_red = |[red, green, blue]: &&[u8; 3]| *red > 150 && *green < 130 && *blue < 110;
        screen.as_chunks().0.iter().filter(is_red).count() as f64 * 3.0 / screen.len() as f64
    }
}

#[test]
fn a_user_zooms_into_a_receive_and_quits() {
    require!("Xvfb", "xdotool", "import");
    let desktop = Desktop::new(&[]);
    traces::solver(&desktop.scratch, "run.rankline", 400);
    let mut viewer = desktop.view(&["run.rankline"], "run.rankline");
    assert!(desktop.xdotool("search --name run.rankline getwindowgeometry").contains("1280x720"));
    eventually("the timeline showed some MPI", || (0.05..0.2).contains(&desktop.red_part()));

    // 2.8 ms, in the middle of the third MPI_Recv.
    desktop.xdotool("mousemove 317 300 sleep 0.5 click --repeat 30 --delay 30 4");
    eventually("MPI filled the rows", || desktop.red_part() > 0.3);
    let saved = desktop.scratch.path("state/rankline/views/0000000000000007-4.json");
    eventually("the view was saved", || {
        let view: Value = serde_json::from_slice(&std::fs::read(&saved).unwrap_or_default()).unwrap_or_default();
        let [start, end] = [0, 1].map(|end| view["range_ns"][end].as_u64().unwrap_or(0));
        2 * MS + 700_000 < start && end < 2 * MS + 850_000
    });
    desktop.xdotool("key Home");
    eventually("the whole run came back", || (0.05..0.2).contains(&desktop.red_part()));
    desktop.xdotool("key ctrl+q");
    assert!(viewer.0.wait().unwrap().success());
}

#[test]
fn the_sample_opens_without_glx() {
    require!("Xvfb", "xdotool", "import");
    let desktop = Desktop::new(&["-extension", "GLX"]);
    let _viewer = desktop.view(&[], "Rankline");
    eventually("the sample was drawn", || {
        desktop.xdotool(&format!("mousemove {SAMPLE_BUTTON} sleep 0.2 click 1"));
        desktop.command("xdotool").args(["search", "--name", "halo.rankline"]).outcome().status == 0
            && desktop.red_part() > 0.01
    });
}

const SAMPLE_BUTTON: &str = "590 255";

#[track_caller]
fn assert_explains(command: &mut Command, lack: &str) {
    let message = command.arg("view").env("RUST_BACKTRACE", "1").fail();
    assert!([lack, "rankline render", "view --web"].iter().all(|part| message.contains(part)), "{message}");
    assert_eq!(message.lines().count(), 1, "{message}");
}

#[test]
fn without_a_display_it_suggests_render() {
    let scratch = Scratch::default();
    assert_explains(&mut scratch.command(rankline_path()), "no display");
    assert!(scratch.rankline(["view", "missing.rankline"]).fail().contains("missing.rankline"));
}

#[test]
fn what_the_desktop_lacks_is_named_in_one_sentence() {
    require!("Xvfb");
    assert_explains(&mut Desktop::new(&["-extension", "RANDR"]).command(rankline_path()), "RandR");
    let desktop = Desktop::new(&["-extension", "GLX"]);
    assert_explains(desktop.command(rankline_path()).env("__EGL_VENDOR_LIBRARY_FILENAMES", "/dev/null"), "OpenGL");

    // The loader gives up at the first file of the right name, and this one is no library.
    for name in ["libxkbcommon-x11.so", "libxkbcommon-x11.so.0"] {
        std::fs::write(desktop.scratch.path(name), "").unwrap();
    }
    assert_explains(
        desktop.command(rankline_path()).env("LD_LIBRARY_PATH", desktop.scratch.root()),
        "libxkbcommon-x11",
    );
}
