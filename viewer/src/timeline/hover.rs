//! The tooltip over the timeline.

use egui::{PopupAnchor, Response, Tooltip, Ui};
use rankline_analysis::format::RegionId;
use rankline_analysis::{Message, Nanos, TimeRange};
use rankline_picture::rows::{Band, LaneKind};
use rankline_picture::timeline::{Hit, Scene, SignKind, distinct_stretch};
use rankline_picture::words;

use crate::document::Document;
use crate::job::Pace;
use crate::pane::hover::{Answer, Hover, Question, look_up};
use crate::selection::wait_in;
use crate::style;

const MOST_PARTNERS: usize = 8;

pub struct Pointed {
    pub band: Band,
    /// From the picture's left edge.
    pub x: f32,
    pub time: Nanos,
    pub hit: Option<Hit>,
}

fn named(ui: &mut Ui, document: &Document, region: RegionId, text: egui::RichText) {
    ui.horizontal(|ui| {
        style::swatch(ui, document.palette.look(region).colour);
        ui.add(egui::Label::new(text).wrap());
    });
}

fn describe_message(ui: &mut Ui, document: &Document, message: &Message) {
    let [sender, receiver] = [message.sender, message.receiver].map(|row| document.trace.row(row).rank);
    ui.label(style::bold(format!("Message from rank {sender} to rank {receiver}")));
    let (size, time) = (words::bytes(message.bytes), words::duration((message.received - message.sent).0));
    ui.label(format!("{size} in {time}"));
    let [from, to] = [message.sender, message.receiver].map(|row| words::hosts(&document.trace, &row.into()));
    ui.weak(if from == to { format!("Within {from}") } else { format!("From {from} to {to}") });
    ui.weak(format!(
        "Tag {}, {}",
        message.tag,
        words::one_line(&document.trace.tables().communicator_name(message.comm))
    ));
    if message.doubtful {
        ui.colored_label(ui.visuals().warn_fg_color, "Events before it are lost, so the match is doubtful");
    }
}

fn describe_hit(ui: &mut Ui, document: &Document, scene: &Scene, hit: Hit) {
    match hit {
        Hit::Arrow(arrow) => describe_message(ui, document, &arrow.message),
        Hit::Sign(sign) => {
            ui.label(style::bold(match sign.kind {
                SignKind::Marker(text) => {
                    let text = document.trace.tables().texts.get(text.0 as usize);
                    format!("Marker: {}", words::one_line(text.map_or("", String::as_str)))
                }
                SignKind::Unfinished(region) => format!("{} never returned", document.region_name(region)),
            }));
            ui.weak(format!("{} at {}", words::row_name(&document.trace, sign.row), scene.axis.describe(sign.time)));
        }
    }
}

impl Hover {
    /// Gives a message for each partner that it names.
    pub fn show(&mut self, response: &Response, document: &Document, scene: &Scene, pointed: &Pointed) -> Vec<Message> {
        let tooltip = Tooltip::always_open(response.ctx.clone(), response.layer_id, response.id, PopupAnchor::Pointer);
        let tooltip = |contents: &dyn Fn(&mut Ui)| {
            tooltip.gap(16.0).accessible_name("Under the pointer").show(|ui| {
                ui.set_max_width(380.0);
                (ui.spacing_mut().interact_size.y, ui.spacing_mut().item_spacing.y) = (16.0, 1.0);
                contents(ui);
            });
        };
        if let Some(hit) = pointed.hit {
            response.ctx.set_cursor_icon(egui::CursorIcon::PointingHand);
            tooltip(&|ui| describe_hit(ui, document, scene, hit));
            return Vec::new();
        }
        let (lanes, trace) = (&scene.rows.lanes, &document.trace);
        let (rows, depth) = match lanes.all[pointed.band.lanes.start].kind {
            LaneKind::Level(row, depth) if pointed.band.lanes.len() == 1 => (row.into(), Some(depth)),
            _ => (lanes.rows_in(trace, pointed.band.lanes.clone()), None),
        };
        let length = scene.axis.nanos_per_pixel().ceil() as u64;
        let start = pointed.time - Nanos(length / 2);
        let pixel = TimeRange::new(start, start + Nanos(length));
        let sampled = scene.sampled.map(|depth| (depth, distinct_stretch(scene.axis)));
        let picture = document.pane.picture();
        let messages =
            picture.filter(|picture| picture.has_dense_traffic && depth.is_none()).map(|_| scene.filter.messages());
        self.0.ask(
            &response.ctx,
            Pace::Prompt,
            Question { trace: trace.clone(), rows, depth, pixel, sampled, messages },
            look_up,
        );
        // The answer for a pixel ago does not flicker, and says which pixel it is about.
        let Some((question, answer)) = self.0.answered() else { return Vec::new() };
        let heat = picture.and_then(|picture| picture.heat.as_ref());
        let value = heat
            .and_then(|heat| Some((&heat.title, heat.value_at(&pointed.band, (pointed.x * scene.scale) as usize)?)));
        tooltip(&|ui| {
            if let Some((title, value)) = &value {
                ui.label(style::bold(format!("{title}: {value}")));
            }
            describe_state(ui, document, scene, question, answer);
            describe_partners(ui, document, answer);
        });
        answer.partners.iter().take(MOST_PARTNERS).map(|partner| partner.nearest).collect()
    }
}

fn describe_partners(ui: &mut Ui, document: &Document, Answer { partners, around, .. }: &Answer) {
    if partners.is_empty() {
        return;
    }
    ui.add_space(4.0);
    ui.weak(format!("In the {} around here:", words::duration(around.duration().0)));
    for partner in partners.iter().take(MOST_PARTNERS) {
        let (word, row) =
            if partner.is_receiver { ("To", partner.nearest.receiver) } else { ("From", partner.nearest.sender) };
        let (host, count) = (words::hosts(&document.trace, &row.into()), words::counted(partner.count, "message"));
        ui.label(format!("{word} rank {} on {host}: {count}, {}", partner.rank, words::bytes(partner.bytes)));
    }
    if let rest @ 1.. = partners.len().saturating_sub(MOST_PARTNERS) {
        ui.weak(format!("and {} more", words::count(rest as u64)));
    }
}

fn describe_state(ui: &mut Ui, document: &Document, scene: &Scene, question: &Question, answer: &Answer) {
    let (trace, rows) = (&document.trace, &question.rows);
    if let Some((region, call, caller)) = answer.state {
        named(ui, document, region, style::bold(document.region_name(region)));
        if let Some(call) = call {
            let (length, from) = (words::duration((call.left - call.entered).0), scene.axis.describe(call.entered));
            ui.label(format!("{length} from {from}{}", if call.unfinished { ", and never returned" } else { "" }));
        }
        if let Some((direction, bytes)) = answer.copied {
            ui.label(words::copy(direction, bytes));
        }
        let waiting = call.filter(|_| document.palette.look(region).group.can_wait());
        if let Some(wait) = waiting.and_then(|call| wait_in(document.diagnoser.answer()?, &call)) {
            ui.label(format!("Waits {}", document.describe_wait(&wait)));
        }
        if let Some(site) = answer.site {
            ui.label(format!("Called at {}", words::one_line(&trace.tables().sites[site.0 as usize].place())));
        }
        if let Some(caller) = caller {
            ui.weak(format!("In {}", document.region_name(caller.region)));
        }
        if let Some((sample, (depth, _))) = answer.sample.zip(question.sampled) {
            let (tables, frame) = (trace.tables(), trace.tables().frame_at(sample.stack, depth));
            let state = document.palette.state_of(frame.function);
            let text =
                format!("{}  {}", document.region_name(state), words::one_line(&words::frame_place(tables, frame)));
            named(ui, document, state, text.into());
            ui.weak(format!("An estimate, from the sample at {}", scene.axis.describe(sample.taken)));
        }
    } else if answer.shares.is_empty() {
        ui.label(style::bold(if question.depth.is_some() { "No call at this depth" } else { "Idle" }));
    }
    let who = match rows.iter().next() {
        Some(row) if rows.len() == 1 => words::row_name(trace, row),
        _ => {
            let ranks: rankline_analysis::RankList = rows.iter().map(|row| trace.row(row).rank).collect();
            format!("{} of {}", words::counted(rows.len() as u64, "row"), ranks.describe())
        }
    };
    ui.weak(format!("{who} on {} at {}", words::hosts(trace, rows), scene.axis.describe(question.pixel.start)));
    if answer.shares.len() > 1 || answer.state.is_none() && !answer.shares.is_empty() {
        ui.add_space(4.0);
        ui.weak(format!("In this pixel ({}), about:", words::duration(question.pixel.duration().0)));
        for &(region, share) in answer.shares.iter().take(5) {
            named(ui, document, region, format!("{:.0}%  {}", share * 100.0, document.region_name(region)).into());
        }
    }
}
