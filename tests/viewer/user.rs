//! Someone at the window, who acts and then waits until it has nothing left to do.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use egui::{Event, Key, Modifiers, OutputCommand, PointerButton, Pos2, Rect, Role, vec2};
use egui_kittest::Harness;
use egui_kittest::kittest::{NodeT, Queryable, by};
use rankline_test_support::Scratch;
use rankline_viewer::{Options, Viewer};

use crate::traces;

/// The pictures that the window has uploaded.
#[derive(Clone, Default)]
struct Textures(Arc<Mutex<BTreeMap<egui::TextureId, Arc<egui::ColorImage>>>>);

impl egui_kittest::TestRenderer for Textures {
    fn handle_delta(&mut self, delta: &mut egui::TexturesDelta) {
        let mut textures = self.0.lock().unwrap();
        // The default texture holds the fonts.
        for (id, changes) in delta.set.drain().filter(|(id, _)| *id != egui::TextureId::default()) {
            let egui::ImageData::Color(image) = &changes[changes.len() - 1].image;
            textures.insert(id, image.clone());
        }
        delta.free.drain().for_each(|id| drop(textures.remove(&id)));
    }
}

pub struct User {
    harness: Harness<'static, Viewer>,
    textures: Textures,
    pub clipboard: String,
}

impl User {
    pub fn opens(scratch: &Scratch, traces: &[PathBuf]) -> Self {
        let options =
            Options { traces: traces.into(), state_folder: Some(scratch.path("state")), ..Options::default() };
        let mut user = Self::starts(options);
        user.wait();
        user
    }

    /// Does not wait.
    pub fn starts(options: Options) -> Self {
        let builder = Harness::builder().with_size([1600.0, 900.0]).with_max_steps(4).with_step_dt(0.02);
        // The dock's own splitters have no names.
        let builder = builder.with_accessibility_check(false);
        let textures = Textures::default();
        let harness = builder
            .renderer(textures.clone())
            .build_ui_state(|ui, viewer: &mut Viewer| viewer.show(ui), Viewer::new(options));
        Self { harness, textures, clipboard: String::new() }
    }

    /// With [`traces::solver`] open.
    pub fn at_solver(scratch: &Scratch) -> Self {
        Self::opens(scratch, &[traces::solver(scratch, "run.rankline", 400)])
    }

    pub fn frame(&mut self) {
        self.harness.step();
        self.harness.input_mut().time = None;
        for command in &self.harness.output().platform_output.commands {
            if let OutputCommand::CopyText(text) = command {
                self.clipboard = text.clone();
            }
        }
    }

    /// Only frames that the window asks for are run, so a change that forgets to ask for one is caught.
    pub fn wait(&mut self) {
        let patience = Instant::now() + Duration::from_secs(120);
        self.frame();
        while self.harness.state().status().is_busy || self.harness.ctx.has_requested_repaint() {
            assert!(
                Instant::now() < patience,
                "the window never came to rest: {:?}",
                self.harness.ctx.repaint_causes()
            );
            std::thread::sleep(Duration::from_millis(2));
            self.frame();
        }
    }

    fn give(&mut self, events: impl IntoIterator<Item = Event>, modifiers: Modifiers) {
        for event in events {
            self.harness.input_mut().events.push(Event::ModifiersChanged(modifiers));
            self.harness.input_mut().events.push(event);
            self.frame();
        }
        self.harness.input_mut().events.push(Event::ModifiersChanged(Modifiers::NONE));
        self.wait();
    }

    /// The time in view, in nanoseconds.
    pub fn view(&self) -> Range<u64> {
        let range = self.harness.state().status().range;
        range.start.0..range.end.0
    }

    /// All that a screen reader would read.
    pub fn texts(&self) -> Vec<String> {
        let text = |node: egui_kittest::Node| node.accesskit_node().label().or(node.accesskit_node().value());
        self.harness.query_all(by().include_labels()).filter_map(text).collect()
    }

    pub fn sees(&self, text: &str) -> bool {
        self.texts().iter().any(|seen| seen.contains(text))
    }

    #[track_caller]
    pub fn expect(&self, texts: &[&str]) {
        for text in texts {
            assert!(self.sees(text), "`{text}` is not among {:#?}", self.texts());
        }
    }

    /// The share of each colour in the picture that lies over the thing of that name.
    #[track_caller]
    pub fn colours_in(&self, name: &str) -> BTreeMap<[u8; 3], f64> {
        let centre = self.find(name).center();
        let covering =
            self.harness.output().shapes.iter().filter(|shape| shape.shape.visual_bounding_rect().contains(centre));
        let textures = self.textures.0.lock().unwrap();
        let image = covering.filter_map(|shape| textures.get(&shape.shape.texture_id())).next_back().expect(name);
        let mut shares = BTreeMap::new();
        for pixel in &image.pixels {
            *shares.entry([pixel.r(), pixel.g(), pixel.b()]).or_default() += 1.0 / image.pixels.len() as f64;
        }
        shares
    }

    /// The names beside the rows, from the top.
    pub fn rows(&self) -> Vec<String> {
        self.harness.query_all_by_role(Role::RowHeader).filter_map(|node| node.accesskit_node().label()).collect()
    }

    /// The topmost thing of just that name, or else the first whose name starts so.
    #[track_caller]
    pub fn find(&self, name: &str) -> Rect {
        let exact = self.harness.query_all_by_label(name).last();
        let starts_so =
            |node: &egui_kittest::Node| node.accesskit_node().label().is_some_and(|label| label.starts_with(name));
        let node = exact.or_else(|| self.harness.query_all_by_label_contains(name).find(starts_so));
        node.unwrap_or_else(|| panic!("`{name}` is not among {:#?}", self.texts())).rect()
    }

    /// The point of the timeline at `time` on the row of that name.
    #[track_caller]
    pub fn place(&self, row: &str, time: u64) -> Pos2 {
        let (ruler, view) = (self.find("Ruler"), self.view());
        let across = (time - view.start) as f64 / (view.end - view.start) as f64;
        let header = self.harness.query_all_by_role_and_label(Role::RowHeader, row).next();
        Pos2::new(ruler.left() + ruler.width() * across as f32, header.expect(row).rect().center().y)
    }

    pub fn point_at(&mut self, place: Pos2) {
        self.give([Event::PointerMoved(place)], Modifiers::NONE);
    }

    fn press_at(&mut self, pos: Pos2, button: PointerButton) {
        // Long enough after the last click not to make a double one.
        self.harness.input_mut().time = Some(self.harness.ctx.time() + 1.0);
        let event = |pressed| Event::PointerButton { pos, button, pressed, modifiers: Modifiers::NONE };
        self.give([Event::PointerMoved(pos), event(true), event(false)], Modifiers::NONE);
    }

    pub fn click_at(&mut self, place: Pos2) {
        self.press_at(place, PointerButton::Primary);
    }

    #[track_caller]
    pub fn click(&mut self, name: &str) {
        self.click_at(self.find(name).center());
    }

    #[track_caller]
    pub fn choose(&mut self, menu: &str, item: &str) {
        self.click(menu);
        self.click(item);
    }

    #[track_caller]
    pub fn choose_at(&mut self, place: Pos2, item: &str) {
        self.press_at(place, PointerButton::Secondary);
        assert!(!self.sees("Under the pointer"), "a tooltip covers the menu");
        self.click(item);
    }

    pub fn drag(&mut self, from: Pos2, to: Pos2, modifiers: Modifiers) {
        let button = |pos, pressed| Event::PointerButton { pos, button: PointerButton::Primary, pressed, modifiers };
        let way = [0.5, 1.0].map(|part| Event::PointerMoved(from.lerp(to, part)));
        self.give(
            [Event::PointerMoved(from), button(from, true)].into_iter().chain(way).chain([button(to, false)]),
            modifiers,
        );
    }

    pub fn wheel(&mut self, place: Pos2, notches: f32) {
        let (unit, phase, source) = (egui::MouseWheelUnit::Line, egui::TouchPhase::Move, egui::MouseWheelSource::Wheel);
        let turn = Event::MouseWheel { unit, delta: vec2(0.0, notches), phase, source, modifiers: Modifiers::NONE };
        self.give([Event::PointerMoved(place), turn], Modifiers::NONE);
    }

    pub fn press_with(&mut self, modifiers: Modifiers, key: Key) {
        self.give(
            [true, false].map(|pressed| Event::Key { key, physical_key: None, pressed, repeat: false, modifiers }),
            modifiers,
        );
    }

    pub fn press(&mut self, key: Key) {
        self.press_with(Modifiers::NONE, key);
    }

    /// All in one frame, as a slow connection delivers them.
    pub fn type_quickly(&mut self, text: &str) {
        for letter in text.chars().map(String::from) {
            let key = Key::from_name(&letter).unwrap();
            let event =
                |pressed| Event::Key { key, physical_key: None, pressed, repeat: false, modifiers: Modifiers::NONE };
            self.harness.input_mut().events.extend([event(true), Event::Text(letter), event(false)]);
        }
        self.wait();
    }

    pub fn resize(&mut self, size: [f32; 2]) {
        self.harness.set_size(size.into());
        self.wait();
    }

    /// The texts that are cut off at the side of their panel or of the window.
    pub fn clipped_texts(&self) -> Vec<String> {
        let clipped = |shape: &egui::epaint::ClippedShape| {
            let egui::Shape::Text(text) = &shape.shape else { return None };
            let (rect, room) =
                (text.visual_bounding_rect(), shape.clip_rect.intersect(self.harness.ctx.content_rect()).expand(1.0));
            (rect.is_positive() && (rect.left() < room.left() || rect.right() > room.right()))
                .then(|| text.galley.text().to_owned())
        };
        self.harness.output().shapes.iter().filter_map(clipped).collect()
    }

    pub fn scale(&self) -> f32 {
        self.harness.ctx.zoom_factor()
    }

    /// Replaces what the field with the keyboard holds.
    pub fn write(&mut self, text: &str) {
        self.press_with(Modifiers::COMMAND, Key::A);
        self.press(Key::Delete);
        self.give([Event::Text(text.into())], Modifiers::NONE);
    }

    #[track_caller]
    pub fn fill(&mut self, field: &str, text: &str) {
        self.click(field);
        self.write(text);
        self.press(Key::Enter);
    }

    /// Opens a dialog with its key, and answers it.
    pub fn answer(&mut self, modifiers: Modifiers, key: Key, text: &str) {
        self.press_with(modifiers, key);
        self.write(text);
        self.press(Key::Enter);
    }

    pub fn go_to(&mut self, time: &str) {
        self.answer(Modifiers::NONE, Key::G, time);
    }

    /// The lines of a chart's CSV.
    #[track_caller]
    pub fn copy(&mut self, chart: &str) -> Vec<String> {
        self.click(&format!("Copy {chart} as CSV"));
        std::mem::take(&mut self.clipboard).lines().map(Into::into).collect()
    }
}

#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let patience = Instant::now() + Duration::from_secs(90);
    while !holds() {
        assert!(Instant::now() < patience, "it never happened that {what}");
        std::thread::sleep(Duration::from_millis(200));
    }
}
