//! Keeps each panel's tabs within its width.

use std::collections::HashMap;

use egui_dock::DockState;
use rankline_picture::canvas::text_width;

use super::style;
use super::tabs::{Layout, Tab};

/// What the dock puts around a title.
const PADDING: f32 = 18.0;
/// About three letters and an ellipsis.
const SHORTEST_TITLE: f32 = 30.0;

fn width(title: &str) -> f32 {
    text_width(title, style::BODY.size)
}

fn shortened(title: &str, room: f32) -> String {
    let cuts = (1..title.len()).rev().map(|length| format!("{}…", &title[..length]));
    [title.to_owned()].into_iter().chain(cuts).find(|text| width(text) <= room).unwrap_or(title[..1].into())
}

/// The greatest width that titles may keep, so that all of them together take no more than `room`.
fn widest(mut widths: Vec<f32>, mut room: f32) -> f32 {
    widths.sort_by(f32::total_cmp);
    for (position, width) in widths.iter().enumerate() {
        let share = room / (widths.len() - position) as f32;
        if *width > share {
            return share;
        }
        room -= width;
    }
    f32::INFINITY
}

/// Gives the titles, cut short for the tabs that are behind. Where that would leave too little of them, the tabs that
/// were opened first beyond the usual ones are closed.
pub fn fit_tabs(state: &mut DockState<Tab>) -> HashMap<Tab, String> {
    let (usual, mut titles) = (Layout::default().tabs().unwrap_or_default(), HashMap::new());
    for (_, leaf) in state.iter_leaves_mut().filter(|(_, leaf)| leaf.rect.is_positive()) {
        let Some(&active) = leaf.tabs.get(leaf.active.0) else { continue };
        let limit = loop {
            let room = leaf.rect.width() - PADDING * leaf.tabs.len() as f32 - width(active.names().0);
            let limit =
                widest(leaf.tabs.iter().filter(|&&tab| tab != active).map(|tab| width(tab.names().0)).collect(), room);
            match leaf.tabs.iter().position(|tab| *tab != active && !usual.contains(tab)) {
                Some(extra) if limit < SHORTEST_TITLE => {
                    leaf.tabs.remove(extra);
                    leaf.active.0 -= usize::from(extra < leaf.active.0);
                }
                _ => break limit,
            }
        };
        titles
            .extend(leaf.tabs.iter().filter(|&&tab| tab != active).map(|&tab| (tab, shortened(tab.names().0, limit))));
    }
    titles
}
