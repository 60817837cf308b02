//! The real command in a real browser. A [`User`] at a window of the same size says where things lie, and what to expect.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::process::{Child, ChildStdout, Stdio};
use std::sync::{Arc, Mutex};

use egui::{Modifiers, Pos2, Vec2, vec2};
use rankline_test_support::{Scratch, project_path, require};
use serde_json::{Value, json};

use crate::running::{Running, WebViewer};
use crate::traces::{self, US};
use crate::user::{User, eventually};

/// What egui's test harness leaves around the window.
const MARGIN: Vec2 = vec2(8.0, 8.0);

fn as_large_as_the_page(mut user: User) -> User {
    user.resize((vec2(1600.0, 900.0) + 2.0 * MARGIN).into());
    user
}

struct Browser<'a> {
    scratch: &'a Scratch,
    driver: Child,
    answers: BufReader<ChildStdout>,
}

impl<'a> Browser<'a> {
    fn opens(scratch: &'a Scratch, address: &str, density: u32) -> Self {
        let mut command = scratch.command(project_path("target/venv/bin/python"));
        command.arg(project_path("tests/viewer/browser.py")).arg(density.to_string());
        let mut driver = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut browser = Self { scratch, answers: BufReader::new(driver.stdout.take().unwrap()), driver };
        browser.does(json!(["open", address]));
        browser
    }

    fn does(&mut self, command: Value) -> Value {
        writeln!(self.driver.stdin.as_mut().unwrap(), "{command}").unwrap();
        let mut answer = String::new();
        self.answers.read_line(&mut answer).unwrap();
        serde_json::from_str(&answer).unwrap_or_else(|_| panic!("{command} failed"))
    }

    fn text(&mut self, expression: &str) -> String {
        self.does(json!(["evaluate", expression])).as_str().unwrap().into()
    }

    fn click(&mut self, place: Pos2) {
        self.does(json!(["click", place.x, place.y]));
    }

    fn await_trace(&mut self) {
        eventually("the trace was open", || self.text("document.title").ends_with(".rankline - Rankline"));
    }

    fn status(&mut self) -> String {
        self.text("(status => status.hidden ? '' : status.innerText)(document.getElementById('status'))")
    }

    fn clipboard(&mut self) -> String {
        self.text("navigator.clipboard.readText()")
    }

    /// The part of the page that is red, as MPI is.
    fn red_part(&mut self) -> f64 {
        self.does(json!(["screenshot", "page.png"]));
        let (_, _, pixels) = picture(&fs::read(self.scratch.path("page.png")).unwrap()).unwrap();
        let is_red = |pixel: &&Vec<u8>| pixel[0] > 150 && pixel[1] < 130 && pixel[2] < 110;
        pixels.iter().filter(is_red).count() as f64 / pixels.len() as f64
    }

    fn await_download(&mut self, name: &str, is_whole: impl Fn(&[u8]) -> bool) {
        eventually(name, || {
            // The driver saves downloads while it has something to do.
            self.status();
            fs::read(self.scratch.path("downloads").join(name)).is_ok_and(|bytes| is_whole(&bytes))
        });
    }
}

impl Drop for Browser<'_> {
    fn drop(&mut self) {
        // That closes its input first, at which it ends.
        let _ = self.driver.wait();
    }
}

/// The width, the height and the pixels.
fn picture(file: &[u8]) -> Option<(u32, u32, Vec<Vec<u8>>)> {
    let mut reader = png::Decoder::new(std::io::Cursor::new(file)).read_info().ok()?;
    let mut bytes = vec![0; reader.output_buffer_size()?];
    let info = reader.next_frame(&mut bytes).ok()?;
    Some((info.width, info.height, bytes.chunks(info.color_type.samples()).map(Vec::from).collect()))
}

/// Stands in for `ssh -L`.
#[derive(Clone)]
struct Tunnel {
    port: u16,
    /// `None` while it is broken.
    streams: Arc<Mutex<Option<Vec<TcpStream>>>>,
}

impl Tunnel {
    fn to(far_port: u16) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let tunnel = Self { port: listener.local_addr().unwrap().port(), streams: Arc::new(Some(Vec::new()).into()) };
        let streams = tunnel.streams.clone();
        std::thread::spawn(move || {
            for near in listener.incoming().flatten() {
                let Some(streams) = &mut *streams.lock().unwrap() else { continue };
                let Ok(far) = TcpStream::connect(("127.0.0.1", far_port)) else { return };
                for ends in [[&near, &far], [&far, &near]] {
                    let [mut from, mut to] = ends.map(|end| end.try_clone().unwrap());
                    std::thread::spawn(move || (std::io::copy(&mut from, &mut to), to.shutdown(Shutdown::Write)));
                }
                streams.extend([near, far]);
            }
        });
        tunnel
    }

    fn set_broken(&self, is_broken: bool) {
        let earlier = std::mem::replace(&mut *self.streams.lock().unwrap(), (!is_broken).then(Vec::new));
        earlier.into_iter().flatten().for_each(|stream| _ = stream.shutdown(Shutdown::Both));
    }
}

fn saved_range(scratch: &Scratch) -> [u64; 2] {
    let bytes = fs::read(scratch.path("web-state/rankline/views/0000000000000007-4.json")).unwrap_or_default();
    let view: Value = serde_json::from_slice(&bytes).unwrap_or_default();
    [0, 1].map(|end| view["range_ns"][end].as_u64().unwrap_or(0))
}

#[test]
fn the_wheel_a_drag_and_the_keys_work_and_the_view_outlives_its_tunnel() {
    require!("chromium", project_path("target/venv/bin/playwright"));
    let scratch = Scratch::default();
    let mut user = as_large_as_the_page(User::at_solver(&scratch));
    let viewer = WebViewer::start(&scratch, &["run.rankline"]);
    let tunnel = Tunnel::to(viewer.port);
    let address = format!("http://127.0.0.1:{}/{}/", tunnel.port, viewer.token);
    let mut browser = Browser::opens(&scratch, &address, 1);
    browser.await_trace();
    eventually("the timeline showed some MPI", || (0.03..0.2).contains(&browser.red_part()));
    let is_like = |user: &User| {
        saved_range(&scratch).iter().zip([user.view().start, user.view().end]).all(|(&a, b)| a.abs_diff(b) < 100)
    };

    // In the middle of the third MPI_Recv.
    let place = user.place("Rank 1", 2800 * US).round();
    user.wheel(place, 30.0);
    let Pos2 { x, y } = place - MARGIN;
    browser.does(json!(["wheel", x, y, 30]));
    eventually("the wheel zoomed", || is_like(&user) && browser.red_part() > 0.25);
    user.drag(place, place + vec2(200.0, 0.0), Modifiers::NONE);
    browser.does(json!(["drag", x, y, x + 200.0]));
    eventually("the drag panned", || is_like(&user));

    tunnel.set_broken(true);
    eventually("the page said so", || browser.status().contains("connection is lost"));
    tunnel.set_broken(false);
    eventually("it came back", || browser.status().is_empty());
    assert!(is_like(&user) && browser.red_part() > 0.25);

    browser.does(json!(["press", "Home"]));
    eventually("the whole run came back", || (0.03..0.2).contains(&browser.red_part()));
    browser.does(json!(["resize", 1000, 700]));
    eventually("it followed the size", || {
        browser.text("(c => `${c.width}x${c.height}`)(document.querySelector('canvas'))") == "1000x700"
    });
    assert_eq!(browser.does(json!(["history"])), json!({"requests": [address], "errors": []}));
    browser.does(json!(["press", "Alt+q"]));
    eventually("it ended", || browser.status().contains("has ended"));
}

#[test]
fn a_wait_leads_to_its_line_and_the_table_and_the_picture_are_downloads() {
    require!("chromium", project_path("target/venv/bin/playwright"), "mpicc.openmpi", "mpirun.openmpi");
    let scratch = Scratch::default();
    crate::causes::record_late_rank(&scratch);
    let mut user = as_large_as_the_page(User::opens(&scratch, &[scratch.path("late.rankline")]));
    let clicks = ["Follow a wait", "computing for", "Copy Source as CSV"].map(|name| {
        let place = user.find(name).center();
        user.click_at(place);
        place - MARGIN
    });
    assert!(user.clipboard.contains("sink += 1.0 / i;"), "{}", user.clipboard);

    let viewer = WebViewer::start(&scratch, &["late.rankline"]);
    let mut browser = Browser::opens(&scratch, &viewer.address, 1);
    browser.await_trace();
    for place in clicks {
        await_rest(&viewer);
        browser.click(place);
    }
    eventually("the lines were copied", || browser.clipboard() == user.clipboard);
    browser.does(json!(["click_button", "Download the table"]));
    browser.await_download("late.csv", |bytes| bytes == user.clipboard.as_bytes());

    browser.does(json!(["press", "Control+s"]));
    await_rest(&viewer);
    for command in [["press", "Control+a"], ["type", "Wait 1.png"], ["press", "Enter"]] {
        browser.does(json!(command));
    }
    browser.await_download("Wait 1.png", |bytes| matches!(picture(bytes), Some((1600, 900, _))));
    assert!(!scratch.path("Wait 1.png").exists());
}

/// Until the server has no query at work, and has used no CPU time for a second.
fn await_rest(viewer: &WebViewer) {
    let process = format!("/proc/{}", viewer.process.0.id());
    let cpu_time = || {
        Vec::from_iter(
            fs::read_to_string(format!("{process}/stat")).unwrap().split(' ').skip(13).take(2).map(String::from),
        )
    };
    let is_query =
        |task: fs::DirEntry| fs::read_to_string(task.path().join("comm")).is_ok_and(|name| name == "query\n");
    eventually("the server came to rest", || {
        let before = cpu_time();
        std::thread::sleep(std::time::Duration::from_secs(1));
        before == cpu_time() && !fs::read_dir(format!("{process}/task")).unwrap().flatten().any(is_query)
    });
}

#[test]
fn it_is_sharp_on_a_dense_screen_behind_jupyters_proxy() {
    let jupyter = project_path("target/venv/bin/jupyter-server");
    require!("chromium", project_path("target/venv/bin/playwright"), &jupyter);
    let scratch = Scratch::default();
    traces::solver(&scratch, "run.rankline", 400);
    let viewer = WebViewer::start(&scratch, &["run.rankline"]);
    let mut command = scratch.unlimited_command(jupyter);
    command.args([
        "--allow-root",
        "--ip=127.0.0.1",
        "--port=0",
        "--ServerApp.base_url=/user/ada/",
        "--log-level=ERROR",
    ]);
    let hub = Running(command.env("JUPYTER_TOKEN", "hub").env("JUPYTER_RUNTIME_DIR", scratch.root()).spawn().unwrap());
    let mut port = Value::Null;
    eventually("Jupyter started", || {
        let facts = fs::read(scratch.path(format!("jpserver-{}.json", hub.0.id()))).unwrap_or_default();
        port = serde_json::from_slice::<Value>(&facts).unwrap_or_default()["port"].take();
        port.as_u64().is_some_and(|port| TcpStream::connect(("127.0.0.1", port as u16)).is_ok())
    });

    // The first address signs the user in.
    let mut browser = Browser::opens(&scratch, &format!("http://127.0.0.1:{port}/user/ada/?token=hub"), 2);
    for proxy in ["proxy", "proxy/absolute"] {
        browser.does(json!([
            "open",
            format!("http://127.0.0.1:{port}/user/ada/{proxy}/{}/{}/", viewer.port, viewer.token)
        ]));
        browser.await_trace();
        let sizes = "(c => `${c.width}x${c.height} in ${c.clientWidth}`)(document.querySelector('canvas'))";
        assert_eq!(browser.text(sizes), "3200x1800 in 1600");
    }
    eventually("the timeline showed some MPI", || (0.03..0.2).contains(&browser.red_part()));
}
