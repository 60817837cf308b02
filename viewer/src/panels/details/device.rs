//! The details of a kernel or a copy, and of the call that launched it.

use egui::Ui;
use rankline_analysis::format::CopyDirection;
use rankline_analysis::{Call, Nanos, query};
use rankline_picture::words;

use super::writer::Writer;
use crate::panels::facts::fact;
use crate::selection::{Pick, Selection};

impl Writer<'_> {
    pub fn device(&mut self, ui: &mut Ui, call: Call, Selection { device: links, device_sites, .. }: &Selection) {
        let (document, length) = (self.document, |time: Nanos| words::duration(time.0));
        if let Some((direction, bytes)) = links.copied {
            let rate = (u128::from(bytes) * 1_000_000_000).checked_div(call.duration().0.into());
            let rate = rate.map(|rate| format!(", at {}/s", words::bytes(rate))).unwrap_or_default();
            fact(
                ui,
                if direction == CopyDirection::Fill { "Filled" } else { "Copied" },
                format!("{}{rate}", words::copy(direction, bytes)),
            );
        }
        for (position, &work) in links.launched.iter().enumerate() {
            let text = format!("{}, {} later", document.region_name(work.region), length(work.entered - call.entered));
            self.link(ui, if position == 0 { "Launched" } else { "" }, text, Pick::Call(work));
        }
        if links.launched.len() >= query::MOST_LAUNCHED {
            ui.weak(format!("Only the first {} are listed.", query::MOST_LAUNCHED));
        }
        let Some(stream) = &document.trace.row(call.row).stream else { return };
        match links.launch {
            Some(launch) => {
                let text = format!(
                    "{}, {} earlier",
                    document.region_name(launch.region),
                    length(call.entered - launch.entered)
                );
                self.link(ui, "Launched by", text, Pick::Call(launch));
                self.site(ui, "", device_sites[0]);
            }
            None => fact(ui, "Launched by", "A call that the trace does not single out"),
        }
        match links.waiter {
            Some(waiter) => {
                let how = match waiter.entered < call.left {
                    true => format!("which waited {} for it", length(call.left.min(waiter.left) - waiter.entered)),
                    false => format!("entered {} after its end", length(waiter.entered - call.left)),
                };
                self.link(
                    ui,
                    "Awaited by",
                    format!("{}, {how}", document.region_name(waiter.region)),
                    Pick::Call(waiter),
                );
                self.site(ui, "", device_sites[1]);
            }
            None => fact(ui, "Awaited by", "No call that the trace shows"),
        }
        let tables = document.trace.tables();
        let (model, name) = (&tables.devices[stream.device as usize].model, &tables.region(call.region).name);
        if !model.is_empty() {
            fact(ui, "Device", words::one_line(model));
        }
        if *name != document.region_name(call.region) {
            fact(ui, "Full name", words::one_line(name));
        }
    }
}
