//! Runs the one viewer, for whichever page has it. It makes a frame when something has changed and the page can take one.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, Sender};
use egui::{Context, Modifiers, OutputCommand, Pos2, RawInput, Rect, ViewportCommand, ViewportId};

use super::frame::{Encoder, Frame, Scene, cursor_name};
use super::input::{Input, LONGEST_SIDE, Size, events_of_one_frame};
use super::link::{Event, HEARTBEAT, Link};
use super::textures::Textures;
use crate::dialogs::Dialog;
use crate::{Options, Viewer};

/// More would only queue up in a slow tunnel, and come late.
const MOST_FRAMES_UNDER_WAY: u32 = 2;
const SHORTEST_FRAME: Duration = Duration::from_millis(16);
const MOST_QUEUED_EVENTS: usize = 256;
/// A page that sends so much input and draws nothing is cut off.
const MOST_WAITING_INPUT: usize = 4096;

pub enum Ending {
    Quit,
    Deserted,
    /// A trace could not be opened, and no page had come that could say why.
    Failed(String),
}

/// Ends the server from another thread, as if the user had quit.
pub struct Stopper(Sender<Event>);

impl Stopper {
    pub fn stop(&self) {
        let _ = self.0.send(Event::Stop);
    }
}

/// When egui wants its next frame.
#[derive(Clone, Default)]
struct Alarm(Arc<Mutex<Option<Instant>>>);

impl Alarm {
    fn time(&self) -> MutexGuard<'_, Option<Instant>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn ring_after(&self, delay: Duration) {
        let mut time = self.time();
        *time = time.into_iter().chain(Instant::now().checked_add(delay)).min();
    }
}

struct Page {
    link: Link,
    encoder: Encoder,
    frames_under_way: u32,
    next_heartbeat: Instant,
}

pub struct Session {
    viewer: Viewer,
    context: Context,
    textures: Textures,
    events: (Sender<Event>, Receiver<Event>),
    alarm: Alarm,
    page: Option<Page>,
    size: Size,
    input: Vec<egui::Event>,
    modifiers: Modifiers,
    has_focus: bool,
    began: Instant,
    last_frame: Instant,
    /// When the last page left.
    last_visit: Option<Instant>,
    is_stopped: bool,
}

impl Session {
    pub fn new(options: Options) -> Self {
        let (context, alarm) = (Context::default(), Alarm::default());
        let events = crossbeam_channel::bounded(MOST_QUEUED_EVENTS);
        let (own_alarm, wake) = (alarm.clone(), events.0.clone());
        context.set_request_repaint_callback(move |request| {
            own_alarm.ring_after(request.delay);
            let _ = wake.try_send(Event::Wake);
        });
        // The index is built while the user makes the tunnel.
        alarm.ring_after(Duration::ZERO);
        let now = Instant::now();
        Self {
            viewer: Viewer::for_browser(options),
            context,
            textures: Textures::default(),
            events,
            alarm,
            page: None,
            size: Size::USUAL,
            input: Vec::new(),
            modifiers: Modifiers::NONE,
            has_focus: true,
            began: now,
            last_frame: now,
            last_visit: None,
            is_stopped: false,
        }
    }

    pub fn events(&self) -> Sender<Event> {
        self.events.0.clone()
    }

    pub fn stopper(&self) -> Stopper {
        Stopper(self.events())
    }

    pub fn run(mut self, patience: Duration) -> Ending {
        let events = self.events.1.clone();
        let ending = loop {
            let deserted_at = |session: &Self| session.last_visit.unwrap_or(session.began) + patience;
            let chore = self.page.as_ref().map_or(deserted_at(&self), |page| page.next_heartbeat);
            let first = events.recv_deadline(self.next_frame().map_or(chore, |frame| frame.min(chore)));
            first.into_iter().chain(events.try_iter().take(MOST_QUEUED_EVENTS)).for_each(|event| self.take(event));
            let now = Instant::now();
            if self.next_frame().is_some_and(|due| due <= now) {
                self.make_frame();
            }
            let is_deserted = now >= deserted_at(&self);
            match &mut self.page {
                _ if self.is_stopped => break Ending::Quit,
                None if let (None, Some(Dialog::Failure(why))) = (self.last_visit, &self.viewer.dialog) => {
                    break Ending::Failed(why.clone());
                }
                None if is_deserted => break Ending::Deserted,
                Some(page) if now >= page.next_heartbeat => {
                    page.link.send("alive");
                    page.next_heartbeat = now + HEARTBEAT;
                }
                _ => {}
            }
        };
        self.viewer.save();
        self.page.into_iter().for_each(|page| page.link.dismiss("ended", Duration::from_secs(1)));
        ending
    }

    fn next_frame(&self) -> Option<Instant> {
        let can_take_one = self.page.as_ref().is_none_or(|page| page.frames_under_way < MOST_FRAMES_UNDER_WAY);
        self.alarm.time().filter(|_| can_take_one).map(|due| due.max(self.last_frame + SHORTEST_FRAME))
    }

    fn take(&mut self, event: Event) {
        match event {
            Event::Connected(link, size) => {
                self.let_go().into_iter().for_each(|last| last.dismiss("replaced", Duration::ZERO));
                link.give_view();
                let next_heartbeat = Instant::now() + HEARTBEAT;
                self.page = Some(Page { link, encoder: Encoder::default(), frames_under_way: 0, next_heartbeat });
                self.take_input(Input::Size(size));
            }
            Event::Input(from, input) if self.page.as_ref().is_some_and(|page| page.link.is(&from)) => {
                self.take_input(input);
            }
            Event::Gone(from) if self.page.as_ref().is_some_and(|page| page.link.is(&from)) => drop(self.let_go()),
            Event::Stop => self.is_stopped = true,
            Event::Input(..) | Event::Gone(_) | Event::Wake => {}
        }
    }

    /// Ends what the page's user was in the middle of, and gives its link.
    fn let_go(&mut self) -> Option<Link> {
        let page = self.page.take()?;
        self.textures.forget_sending();
        self.last_visit = Some(Instant::now());
        self.input = self.context.input(|input| {
            use egui::PointerButton::*;
            let (pos, modifiers) = (input.pointer.latest_pos().unwrap_or_default(), Modifiers::NONE);
            let held = [Primary, Secondary, Middle].into_iter().filter(|&button| input.pointer.button_down(button));
            held.map(|button| egui::Event::PointerButton { pos, button, pressed: false, modifiers }).collect()
        });
        self.input.push(egui::Event::PointerGone);
        self.take_input(Input::Focus { has_it: false });
        Some(page.link)
    }

    fn take_input(&mut self, input: Input) {
        match input {
            Input::Alive => return,
            Input::Drawn => {
                return self
                    .page
                    .iter_mut()
                    .for_each(|page| page.frames_under_way = page.frames_under_way.saturating_sub(1));
            }
            Input::Size(size) => self.size = size,
            Input::Focus { has_it } => self.has_focus = has_it,
            _ => {}
        }
        if let Some(modifiers) = input.modifiers().filter(|&modifiers| modifiers != self.modifiers) {
            self.modifiers = modifiers;
            self.input.push(egui::Event::ModifiersChanged(modifiers));
        }
        if let Some(event) = input.into_event(self.context.zoom_factor()) {
            let is_move = |event: &egui::Event| matches!(event, egui::Event::PointerMoved(_));
            self.input.pop_if(|last| is_move(last) && is_move(&event));
            self.input.push(event);
        }
        self.alarm.ring_after(Duration::ZERO);
        if self.input.len() > MOST_WAITING_INPUT {
            self.let_go();
        }
    }

    fn raw_input(&mut self) -> RawInput {
        let mut input = RawInput {
            screen_rect: Some(Rect::from_min_size(Pos2::ZERO, self.size.in_css_pixels() / self.context.zoom_factor())),
            max_texture_side: Some(LONGEST_SIDE as usize),
            time: Some(self.began.elapsed().as_secs_f64()),
            events: self.input.drain(..events_of_one_frame(&self.input)).collect(),
            focused: self.has_focus,
            ..RawInput::default()
        };
        input.viewports.entry(ViewportId::ROOT).or_default().native_pixels_per_point = Some(self.size.density);
        input
    }

    fn make_frame(&mut self) {
        (*self.alarm.time(), self.last_frame) = (None, Instant::now());
        let input = self.raw_input();
        if !self.input.is_empty() {
            self.alarm.ring_after(Duration::ZERO);
        }
        let mut output = self.context.run_ui(input, |ui| self.viewer.show(ui));
        let mut commands = output.viewport_output.values().flat_map(|viewport| &viewport.commands);
        self.is_stopped |= commands.any(|command| matches!(command, ViewportCommand::Close));
        self.textures.set(&mut output.textures_delta);
        if let Some(page) = &mut self.page {
            let as_text = |command| if let OutputCommand::CopyText(text) = command { Some(text) } else { None };
            let frame = Frame {
                scene: Scene {
                    pixels: self.size.pixels,
                    background: self.context.global_style().visuals.window_fill.to_array(),
                    title: self.viewer.title.clone(),
                    cursor: cursor_name(output.platform_output.cursor_icon),
                    drawn: Vec::new(),
                },
                primitives: self.context.tessellate(output.shapes, output.pixels_per_point),
                pixels_per_point: output.pixels_per_point,
                copied: output.platform_output.commands.into_iter().filter_map(as_text).next_back(),
                handover: self.viewer.workspace.handover.as_mut().map(std::mem::take).unwrap_or_default(),
            };
            if let Some(message) = page.encoder.encode(frame, &mut self.textures) {
                page.link.send(message);
                page.frames_under_way += 1;
            }
        }
        self.textures.free(&mut output.textures_delta);
    }
}
