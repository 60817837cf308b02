//! Opening the window, or saying in one sentence why there can be none.

use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use rankline_picture::settings::Settings;

use super::screen::USUAL_SIZE;
use super::{Options, Viewer};

const SMALLEST: egui::Vec2 = egui::vec2(640.0, 400.0);

#[derive(Debug, thiserror::Error)]
#[error(
    "cannot open a window, because {0}; `rankline view --web TRACE` shows the viewer in your browser, and `rankline render TRACE -o FILE.png` draws the timeline"
)]
pub struct NoWindow(String);

pub fn native_options(options: &Options) -> eframe::NativeOptions {
    let kept = Settings::kept_in(options.state_folder.as_deref()).window_size;
    // eframe shrinks the window to a smaller screen.
    let viewport = egui::ViewportBuilder::default()
        .with_app_id("rankline")
        .with_inner_size(kept.map_or(USUAL_SIZE, |size| SMALLEST.max(size.map(|side| side as f32).into())))
        .with_min_inner_size(SMALLEST)
        .with_icon(icon());
    eframe::NativeOptions { viewport, dithering: false, ..Default::default() }
}

/// Three rows of a timeline.
fn icon() -> egui::IconData {
    use rankline_picture::palette::Group;
    const SIDE: u32 = 48;
    let pixel = |position: u32| match (position % SIDE, position / SIDE) {
        (_, y) if !(2..14).contains(&(y % 16)) => [0; 4],
        (x, y) if x < [20, 38, 28][y as usize / 16] => rankline_picture::colour::Rgb::hex(0x5b9bd5).opaque(),
        _ => Group::MpiWait.colour().opaque(),
    };
    egui::IconData { rgba: (0..SIDE * SIDE).flat_map(pixel).collect(), width: SIDE, height: SIDE }
}

/// Runs the window until it is closed.
pub fn run(options: Options) -> Result<(), NoWindow> {
    let display = std::env::var("DISPLAY").unwrap_or_default();
    if display.is_empty() {
        return Err(NoWindow("there is no display (DISPLAY is not set)".into()));
    }
    // winit panics at what the X server or this machine lacks. Until the window is up, that is no bug to report.
    let is_up = Arc::new(AtomicBool::new(false));
    let (usual_hook, reports) = (panic::take_hook(), is_up.clone());
    panic::set_hook(Box::new(move |panic| {
        if reports.load(Relaxed) {
            usual_hook(panic);
        }
    }));
    let native = native_options(&options);
    let create: eframe::AppCreator = Box::new(|_| {
        is_up.store(true, Relaxed);
        Ok(Box::new(Viewer::new(options)))
    });
    let complaint = match panic::catch_unwind(AssertUnwindSafe(|| eframe::run_native("Rankline", native, create))) {
        Ok(Ok(())) => return Ok(()),
        Ok(Err(error)) => format!("{error}: {error:?}"),
        Err(panic) if is_up.load(Relaxed) => panic::resume_unwind(panic),
        Err(panic) => match panic.downcast::<String>() {
            Ok(text) => *text,
            Err(panic) => panic.downcast_ref::<&str>().copied().unwrap_or_default().into(),
        },
    };
    Err(NoWindow(explain(&complaint, &display)))
}

fn explain(complaint: &str, display: &str) -> String {
    let mentions = |words: &[&str]| words.iter().any(|word| complaint.to_lowercase().contains(word));
    let lacks = |extension: &str| format!("the X server at {display} lacks the {extension} extension");
    let library =
        complaint.split(|c: char| !c.is_alphanumeric() && !"-._".contains(c)).find(|word| word.contains(".so"));
    match library {
        Some(library) => format!("the library {} is not installed", library.trim_end_matches('.')),
        None if mentions(&["randr"]) => lacks("RandR"),
        None if mentions(&["xinput", "xi2"]) => lacks("XInput2"),
        None if mentions(&["xkb"]) => lacks("XKEYBOARD"),
        None if mentions(&["xopendisplay", "connection"]) => {
            format!("the display {display} does not answer or refuses us")
        }
        None if mentions(&["glutin", "opengl", "egl", "glx", "config"]) => {
            "OpenGL is not available (Mesa's software driver will do: libgl1-mesa-dri or mesa-dri-drivers)".into()
        }
        None => format!("the window system failed ({})", rankline_picture::words::one_line(complaint)),
    }
}
