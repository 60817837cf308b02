//! Zooms and pans the real viewer with made-up input, and times its frames.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use eframe::egui::{self, Color32, Event, Key, Modifiers, Pos2, pos2, vec2};
use rankline_viewer::{Options, Viewer, native_options};

const GESTURE_FRAMES: usize = 240;
const STEPS: usize = 120;
/// Input comes at this pace, as it does through VNC.
const INPUT_INTERVAL: Duration = Duration::from_millis(33);
const IDLE_TIME: Duration = Duration::from_secs(3);
/// Over the rows.
const MIDDLE: Pos2 = pos2(640.0, 400.0);

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    Opening,
    /// A full-window texture, uploaded anew in each frame.
    Bare(usize),
    /// The wheel and drags, without a pause.
    Gesture(usize),
    /// One jump, and then the wait for its picture.
    Step(usize),
    Settling,
    Idle(Instant),
    Done,
}

struct Script {
    viewer: Viewer,
    phase: Phase,
    launched: Instant,
    frame_began: Instant,
    /// When the input whose picture is awaited was given.
    asked: Option<Instant>,
    random: fastrand::Rng,
    texture: Option<egui::TextureHandle>,
    first_picture: Duration,
    bare_frames: Vec<Duration>,
    frames: Vec<Duration>,
    waits: Vec<Duration>,
    idle_frames: Vec<Duration>,
    private_kib: u64,
}

pub fn run(trace: PathBuf) -> anyhow::Result<()> {
    let program = Some(std::env::current_exe()?.with_file_name("rankline"));
    let options = Options { traces: vec![trace], program, ..Options::default() };
    let native = native_options(&options);
    let script = Script {
        viewer: Viewer::new(options),
        phase: Phase::Opening,
        launched: Instant::now(),
        frame_began: Instant::now(),
        asked: None,
        random: fastrand::Rng::with_seed(6),
        texture: None,
        first_picture: Duration::ZERO,
        bare_frames: Vec::new(),
        frames: Vec::new(),
        waits: Vec::new(),
        idle_frames: Vec::new(),
        private_kib: 0,
    };
    eframe::run_native("Rankline", native, Box::new(|_| Ok(Box::new(script))))
        .map_err(|error| anyhow::anyhow!("{error}"))
}

fn wheel(notches: f32, modifiers: Modifiers) -> Event {
    let (unit, phase) = (egui::MouseWheelUnit::Line, egui::TouchPhase::Move);
    Event::MouseWheel { unit, delta: vec2(0.0, notches), phase, source: egui::MouseWheelSource::Wheel, modifiers }
}

fn press(key: Key) -> Event {
    Event::Key { key, physical_key: None, pressed: true, repeat: false, modifiers: Modifiers::NONE }
}

/// In each round of 80 frames: zoom in, drag, and zoom most of the way out.
fn gesture(frame: usize) -> Vec<Event> {
    let button = |pos, pressed| Event::PointerButton {
        pos,
        button: egui::PointerButton::Primary,
        pressed,
        modifiers: Modifiers::NONE,
    };
    let dragged_to = |step: usize| MIDDLE - vec2(12.0 * (step - 25) as f32, 0.0);
    match frame % 80 {
        0..25 => vec![Event::PointerMoved(MIDDLE), wheel(1.0, Modifiers::NONE)],
        25 => vec![button(MIDDLE, true)],
        step @ 26..59 => vec![Event::PointerMoved(dragged_to(step))],
        59 => vec![button(dragged_to(58), false)],
        _ => vec![wheel(-1.0, Modifiers::NONE)],
    }
}

fn milliseconds(times: &mut [Duration], percentile: usize) -> f64 {
    times.sort();
    times[(times.len() - 1) * percentile / 100].as_secs_f64() * 1e3
}

impl Script {
    /// In each round of 20 steps: from the whole run down to microseconds, with pans; in every other, into the rows too.
    fn jump(&mut self, step: usize) -> Vec<Event> {
        let pointer = Event::PointerMoved(pos2(150.0 + 1000.0 * self.random.f32(), 150.0 + 500.0 * self.random.f32()));
        match step % 20 {
            19 => vec![press(Key::Home)],
            3 | 7 | 11 | 15 => vec![press(if self.random.bool() { Key::A } else { Key::D })],
            1 | 5 | 9 if step % 40 < 20 => vec![pointer, wheel(4.0, Modifiers::NONE), wheel(14.0, Modifiers::COMMAND)],
            _ => vec![pointer, wheel(4.0, Modifiers::NONE)],
        }
    }

    fn pace(&self) {
        std::thread::sleep(INPUT_INTERVAL.saturating_sub(self.frame_began.elapsed()));
    }

    fn report(&mut self) {
        let [bare, frame] =
            [&mut self.bare_frames, &mut self.frames].map(|times| [50, 95].map(|at| milliseconds(times, at)));
        let [usual_wait, long_wait] = [50, 95].map(|at| milliseconds(&mut self.waits, at));
        // The first frames put away what the pointer leaving changed, and the last is the benchmark's own alarm.
        let repaints = self.idle_frames.iter().filter(|&&after| after > IDLE_TIME / 3 && after < IDLE_TIME).count();
        println!("  first picture    {:.2} s (limit 1)", self.first_picture.as_secs_f64());
        println!(
            "  frame, 95th      {:.2} times a bare texture (limit 2): {:.1} and {:.1} ms, medians {:.1} and {:.1}",
            frame[1] / bare[1],
            frame[1],
            bare[1],
            frame[0],
            bare[0]
        );
        println!("  new picture      {long_wait:.0} ms at the 95th percentile (limit 150), median {usual_wait:.0}");
        println!("  private memory   {} MiB (limit 500)", self.private_kib / 1024);
        println!("  idle repaints    {repaints} (limit 0)");
    }
}

impl eframe::App for Script {
    /// Runs just before each frame, and so just after the last one reached the screen if that asked for another.
    fn raw_input_hook(&mut self, context: &egui::Context, input: &mut egui::RawInput) {
        let (last_frame, status) = (self.frame_began.elapsed(), self.viewer.status());
        self.phase = match self.phase {
            Phase::Opening if status.is_drawn => {
                self.first_picture = self.launched.elapsed();
                Phase::Gesture(0)
            }
            Phase::Gesture(frame) => {
                self.frames.push(last_frame);
                self.pace();
                input.events.extend(gesture(frame));
                if frame + 1 < GESTURE_FRAMES { Phase::Gesture(frame + 1) } else { Phase::Step(0) }
            }
            Phase::Step(step) if status.is_drawn => {
                self.waits.extend(self.asked.map(|asked| asked.elapsed()));
                // A person looks before the next move, and the charts start counting meanwhile.
                std::thread::sleep(Duration::from_millis(self.random.u64(30..250)));
                input.events.extend(self.jump(step));
                self.asked = Some(Instant::now());
                if step < STEPS { Phase::Step(step + 1) } else { Phase::Settling }
            }
            Phase::Settling if !status.is_busy => {
                input.events.push(Event::PointerGone);
                let alarm = context.clone();
                std::thread::spawn(move || {
                    std::thread::sleep(IDLE_TIME + INPUT_INTERVAL);
                    alarm.request_repaint();
                });
                Phase::Idle(Instant::now())
            }
            Phase::Idle(since) => {
                self.idle_frames.push(since.elapsed());
                if since.elapsed() < IDLE_TIME { self.phase } else { Phase::Bare(0) }
            }
            Phase::Bare(frame) => {
                self.bare_frames.push(last_frame);
                self.pace();
                if frame < GESTURE_FRAMES { Phase::Bare(frame + 1) } else { Phase::Done }
            }
            phase => phase,
        };
        let memory = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
        let private =
            memory.lines().find_map(|line| line.strip_prefix("RssAnon:")?.split_whitespace().next()?.parse().ok());
        self.private_kib = self.private_kib.max(private.unwrap_or(0));
        self.frame_began = Instant::now();
    }

    fn ui(&mut self, ui: &mut egui::Ui, _frame: &mut eframe::Frame) {
        match self.phase {
            Phase::Bare(frame) => {
                let image = egui::ColorImage::filled([1600, 900], Color32::from_gray(frame as u8));
                let texture = self.texture.insert(ui.load_texture("bare", image, egui::TextureOptions::NEAREST));
                ui.painter().image(
                    texture.id(),
                    ui.max_rect(),
                    egui::Rect::from_min_max(Pos2::ZERO, pos2(1.0, 1.0)),
                    Color32::WHITE,
                );
            }
            Phase::Done => return ui.send_viewport_cmd(egui::ViewportCommand::Close),
            _ => self.viewer.show(ui),
        }
        let status = self.viewer.status();
        let goes_on = match self.phase {
            Phase::Opening | Phase::Step(_) => status.is_drawn,
            Phase::Settling => !status.is_busy,
            Phase::Idle(_) => false,
            _ => true,
        };
        if goes_on {
            ui.request_repaint();
        }
    }

    fn clear_color(&self, visuals: &egui::Visuals) -> [f32; 4] {
        self.viewer.clear_color(visuals)
    }

    fn on_exit(&mut self, _gl: Option<&eframe::glow::Context>) {
        self.report();
    }
}
