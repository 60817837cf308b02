//! Going to a time or a rank by typing it.

use egui::Ui;
use rankline_analysis::format::Rank;
use rankline_analysis::{Nanos, TimeRange};
use rankline_picture::{axis, words};

use crate::workspace::Workspace;

pub struct GoTo {
    title: &'static str,
    hint: &'static str,
    go: fn(&mut Workspace, &str) -> Result<(), String>,
    text: String,
    refusal: Option<String>,
}

impl GoTo {
    pub fn time() -> Self {
        let (title, hint) = ("Go to time", "1.5s, or a range such as 20ms-35ms");
        Self { title, hint, go: go_to_time, text: String::new(), refusal: None }
    }

    pub fn rank() -> Self {
        let go = |workspace: &mut Workspace, text: &str| {
            let rank = text.trim().replace(',', "").parse().map_err(|_| format!("`{text}` is not a rank's number"))?;
            workspace.go_to_rank(Rank(rank))
        };
        Self { title: "Go to rank", hint: "A rank of MPI_COMM_WORLD", go, text: String::new(), refusal: None }
    }

    pub fn show(&mut self, ui: &mut Ui, workspace: &mut Workspace) {
        ui.set_width(320.0);
        super::heading(ui, self.title);
        let is_entered = super::main_field(ui, &mut self.text, "Destination", self.hint);
        if let Some(refusal) = &self.refusal {
            ui.colored_label(ui.visuals().warn_fg_color, refusal);
        }
        if super::buttons(ui, "Go") || is_entered {
            self.refusal = (self.go)(workspace, &self.text).err();
            if self.refusal.is_none() {
                ui.close();
            }
        }
    }
}

fn go_to_time(workspace: &mut Workspace, text: &str) -> Result<(), String> {
    let (view, limits, shift) = (workspace.view.range(), workspace.view.limits(), workspace.document().shift);
    let parse = |text: &str| {
        text.parse::<Nanos>().map(|time| time.min(limits.end + Nanos(1)) + shift).map_err(|error| error.to_string())
    };
    let (start, end) = match ["-", "..", " to "].iter().find_map(|separator| text.split_once(separator)) {
        Some((start, end)) => (parse(start)?, Some(parse(end)?)),
        None => (parse(text)?, None),
    };
    let range = match end {
        _ if start > limits.end => return Err(format!("The run ends at {}", words::duration((limits.end - shift).0))),
        Some(end) if end <= start => return Err("The range must end after it starts".into()),
        Some(end) => TimeRange::new(start, end.min(limits.end)),
        // A view of nearly everything cannot be centred anywhere else.
        None => axis::centred(TimeRange::new(start, start), view.duration().0.min(limits.duration().0 / 10), limits),
    };
    workspace.view.jump(range);
    Ok(())
}
