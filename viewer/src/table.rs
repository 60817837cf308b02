//! Tables that sort by any column, and draw only the rows in view.

use egui::{Align, Align2, CursorIcon, Layout, Rect, Response, ScrollArea, Sense, Stroke, Ui, UiBuilder, pos2, vec2};
use rankline_picture::charts::table::{Cell, ROW_HEIGHT, Table};
use rankline_picture::colour::Rgb;

use super::style;

const NUMBER_WIDTH: f32 = 77.0;
const NARROWEST_NAME: f32 = 110.0;

/// What goes before the name in each row.
pub enum Lead<'a, K> {
    Swatch(&'a dyn Fn(&K) -> Option<Rgb>),
    Widgets(&'a mut dyn FnMut(&mut Ui, &K)),
}

pub trait ShowTable<K> {
    /// Sorted at first by column `sorted_by`, if it may be sorted at all. `each` gets the response of each row in
    /// view. Columns for which there is no room are left off from the right.
    fn show(self, ui: &mut Ui, sorted_by: Option<usize>, lead: Lead<K>, each: impl FnMut(&K, &Response));
}

impl<K> ShowTable<K> for Table<K> {
    fn show(mut self, ui: &mut Ui, sorted_by: Option<usize>, mut lead: Lead<K>, mut each: impl FnMut(&K, &Response)) {
        let theme = style::theme_of(ui);
        let width = ui.available_width() - ui.spacing().scroll.allocated_width();
        let lead_width = if matches!(lead, Lead::Widgets(_)) { 40.0 } else { 0.0 };
        let numbers =
            (((width - NARROWEST_NAME - lead_width) / NUMBER_WIDTH) as usize).max(1).min(self.titles.len() - 1);
        let cell_rect = |row: Rect, column: usize| {
            let right = row.right() - (numbers - column) as f32 * NUMBER_WIDTH;
            row.with_max_x(right).with_min_x(if column == 0 { row.left() } else { right - NUMBER_WIDTH })
        };
        let write = |ui: &Ui, rect: Rect, column: usize, text: &str, colour: Rgb| {
            let align = if column == 0 { Align2::LEFT_CENTER } else { Align2::RIGHT_CENTER };
            let at = align.pos_in_rect(&rect.shrink2(vec2(2.0, 0.0)));
            style::fitted_text(
                ui.painter(),
                at,
                align,
                text,
                (egui::FontId::proportional(12.0), colour),
                rect.width() - 4.0,
            );
        };

        let (_, header) = ui.allocate_space(vec2(width, ROW_HEIGHT));
        let sort_id = ui.scope_id().with(&self.titles);
        let mut sort = sorted_by.map(|column| ui.data(|data| data.get_temp(sort_id)).unwrap_or((column, true)));
        for (column, title) in self.titles.iter().enumerate().take(numbers + 1) {
            let rect = cell_rect(header, column);
            if let Some(sort) = &mut sort {
                let response = ui.interact(rect, sort_id.with(column), Sense::CLICK);
                style::name(&response, &format!("Sort by {title}"));
                if response.on_hover_cursor(CursorIcon::PointingHand).clicked() {
                    *sort = (column, if sort.0 == column { !sort.1 } else { column > 0 });
                    ui.data_mut(|data| data.insert_temp(sort_id, *sort));
                }
            }
            let sign = sort.filter(|sort| sort.0 == column).map_or("", |(_, falls)| if falls { " ↓" } else { " ↑" });
            write(ui, rect, column, &format!("{title}{sign}"), theme.weak_text());
        }
        ui.painter().hline(header.x_range(), header.bottom(), Stroke::new(1.0, theme.rule()));
        if let Some((column, falls)) = sort {
            self.rows.sort_by(|a, b| {
                let order = a.1[column].partial_cmp(&b.1[column]).unwrap_or(std::cmp::Ordering::Equal);
                if falls { order.reverse() } else { order }
            });
        }

        ui.spacing_mut().item_spacing.y = 0.0;
        // With its usual least height it would cover what lies below it in a low panel.
        let area = ScrollArea::vertical().auto_shrink([false, true]).min_scrolled_height(0.0);
        area.show_rows(ui, ROW_HEIGHT, self.rows.len(), |ui, in_view| {
            for (key, cells) in &self.rows[in_view] {
                let (row, response) = ui.allocate_exact_size(vec2(width, ROW_HEIGHT), Sense::CLICK);
                let texts: Vec<_> = cells.iter().map(Cell::shown).collect();
                style::name(&response, &texts.join(", "));
                if response.contains_pointer() {
                    ui.painter().rect_filled(row, 3.0, theme.surface());
                }
                let mut name = cell_rect(row, 0);
                match &mut lead {
                    Lead::Swatch(colour) => {
                        let swatch = Rect::from_center_size(pos2(name.left() + 7.0, name.center().y), vec2(11.0, 11.0));
                        ui.painter().rect_filled(swatch, 2.0, colour(key).unwrap_or(theme.rule()));
                        name.min.x += 16.0;
                    }
                    Lead::Widgets(add) => {
                        let place = UiBuilder::new().max_rect(name).layout(Layout::left_to_right(Align::Center));
                        let ui = &mut ui.new_child(place);
                        (ui.spacing_mut().interact_size, ui.spacing_mut().item_spacing.x) = (vec2(14.0, 14.0), 3.0);
                        add(ui, key);
                        name.min.x = ui.cursor().left();
                    }
                }
                for (column, text) in texts.iter().enumerate().take(numbers + 1) {
                    write(ui, if column == 0 { name } else { cell_rect(row, column) }, column, text, theme.text());
                }
                let response = response.on_hover_cursor(CursorIcon::PointingHand).on_hover_ui_at_pointer(|ui| {
                    ui.label(style::bold(&texts[0]));
                    let known = self.titles.iter().zip(&texts).skip(1).filter(|(_, text)| !text.is_empty());
                    known.for_each(|(title, text)| drop(ui.label(format!("{title}: {text}"))));
                });
                each(key, &response);
            }
        });
    }
}
