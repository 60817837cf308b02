//! How the window looks, and small things that many panels paint.

use std::sync::Arc;

use egui::text::{LayoutJob, TextWrapping};
use egui::{
    Align2, Color32, ColorImage, Context, CornerRadius, FontData, FontDefinitions, FontFamily, FontId, Painter, Pos2,
    Rect, RichText, Sense, Shadow, Stroke, TextStyle, TextureHandle, TextureOptions, Ui, Visuals, pos2, vec2,
};
use rankline_picture::canvas::Image;
use rankline_picture::colour::{Rgb, Theme};
use rankline_picture::words;

pub const BODY: FontId = FontId::proportional(13.0);
pub const SMALL: FontId = FontId::proportional(11.5);
const BOLD: &str = "bold";

pub fn theme_of(ui: &Ui) -> Theme {
    if ui.visuals().dark_mode { Theme::Dark } else { Theme::Light }
}

pub fn accent(theme: Theme) -> Color32 {
    Rgb::hex(if theme == Theme::Light { 0x1565c0 } else { 0x6cb2ff }).into()
}

pub fn install(context: &Context) {
    let mut fonts = FontDefinitions::default();
    // The monospace fonts have the arrows and signs that Noto Sans lacks.
    let fallbacks = fonts.families[&FontFamily::Monospace].clone();
    for (name, bytes, family) in [
        ("regular", notosans::REGULAR_TTF, FontFamily::Proportional),
        (BOLD, notosans::BOLD_TTF, FontFamily::Name(BOLD.into())),
    ] {
        fonts.font_data.insert(name.into(), Arc::new(FontData::from_static(bytes)));
        fonts.families.insert(family, [name.to_owned()].into_iter().chain(fallbacks.clone()).collect());
    }
    context.set_fonts(fonts);
    context.options_mut(|options| options.zoom_with_keyboard = false);
    context.set_visuals_of(egui::Theme::Light, visuals(Theme::Light));
    context.set_visuals_of(egui::Theme::Dark, visuals(Theme::Dark));
    context.all_styles_mut(|style| {
        style.text_styles.extend([(TextStyle::Body, BODY), (TextStyle::Button, BODY), (TextStyle::Small, SMALL)]);
        style.spacing.item_spacing = vec2(6.0, 4.0);
        style.spacing.button_padding = vec2(7.0, 2.0);
        style.spacing.interact_size.y = 22.0;
        style.spacing.scroll = egui::style::ScrollStyle::solid();
        style.spacing.scroll.fade.strength = 0.0;
        style.interaction.selectable_labels = false;
        // Every frame of an animation crosses the network to a VNC viewer.
        style.animation_time = 0.0;
        style.scroll_animation = egui::style::ScrollAnimation::none();
    });
}

fn visuals(theme: Theme) -> Visuals {
    let mut visuals = if theme == Theme::Light { Visuals::light() } else { Visuals::dark() };
    let rule = Stroke::new(1.0, theme.rule());
    let raised = |part: f32| Color32::from(theme.surface().mix(theme.weak_text(), part));
    visuals.panel_fill = theme.surface().into();
    (visuals.window_fill, visuals.extreme_bg_color) = (theme.background().into(), theme.background().into());
    visuals.faint_bg_color = theme.surface().into();
    visuals.weak_text_color = Some(theme.weak_text().into());
    (visuals.warn_fg_color, visuals.hyperlink_color) = (theme.warning().into(), accent(theme));
    visuals.selection.bg_fill = Rgb::hex(if theme == Theme::Light { 0xcfe3fa } else { 0x24466e }).into();
    visuals.selection.stroke = Stroke::new(1.0, accent(theme));
    visuals.window_stroke = rule;
    visuals.popup_shadow = Shadow { offset: [0, 2], blur: 6, spread: 0, color: Color32::from_black_alpha(40) };
    visuals.window_shadow = visuals.popup_shadow;
    visuals.text_cursor.blink = false;
    let widgets = &mut visuals.widgets;
    widgets.noninteractive.bg_stroke = rule;
    widgets.noninteractive.fg_stroke.color = theme.text().into();
    widgets.inactive.bg_stroke = rule;
    for (widget, part) in [
        (&mut widgets.inactive, 0.06),
        (&mut widgets.hovered, 0.2),
        (&mut widgets.active, 0.3),
        (&mut widgets.open, 0.2),
    ] {
        (widget.bg_fill, widget.weak_bg_fill) = (raised(part + 0.12), raised(part));
        widget.fg_stroke.color = theme.text().into();
        (widget.corner_radius, widget.expansion) = (CornerRadius::same(4), 0.0);
    }
    visuals
}

pub fn bold_font(size: f32) -> FontId {
    FontId::new(size, FontFamily::Name(BOLD.into()))
}

pub fn bold(text: impl Into<String>) -> RichText {
    RichText::new(text).font(bold_font(BODY.size))
}

pub fn swatch(ui: &mut Ui, colour: Rgb) {
    let (rect, _) = ui.allocate_exact_size(vec2(11.0, 11.0), Sense::hover());
    ui.painter().rect_filled(rect, 2.0, colour);
}

/// The sign of something that opens.
pub fn triangle(painter: &Painter, centre: Pos2, is_open: bool, colour: Rgb) {
    let corners = [vec2(-2.0, -3.5), vec2(3.0, 0.0), vec2(-2.0, 3.5)];
    let corners = corners.map(|corner| centre + if is_open { -corner.rot90() } else { corner });
    painter.add(egui::Shape::convex_polygon(corners.into(), colour, Stroke::NONE));
}

/// A tree's indent, and unless `is_open` is `None` the sign that opens `title`. Says whether that was clicked.
pub fn opener(ui: &mut Ui, depth: usize, is_open: Option<bool>, title: &str) -> bool {
    ui.add_space((depth as f32 * 10.0).min(ui.available_width() * 0.45));
    let (rect, response) = ui.allocate_exact_size(vec2(13.0, 18.0), is_open.map_or(Sense::hover(), |_| Sense::CLICK));
    if let Some(is_open) = is_open {
        triangle(ui.painter(), rect.center(), is_open, theme_of(ui).weak_text());
        name(&response, &format!("{} {title}", if is_open { "Close" } else { "Open" }));
    }
    response.clicked()
}

/// One line of text, cut to `room`.
pub fn fitted_text(
    painter: &Painter,
    at: Pos2,
    align: Align2,
    text: &str,
    (font, colour): (FontId, Rgb),
    room: f32,
) -> Rect {
    let text = words::one_line(text);
    let text = rankline_picture::canvas::elide(&text, font.size, room - 1.0).unwrap_or(text);
    let mut job = LayoutJob::simple_singleline(text, font, colour.into());
    job.wrap = TextWrapping::truncate_at_width(room.max(0.0).round());
    let galley = painter.layout_job(job);
    let rect = align.anchor_size(at, galley.size());
    painter.galley(rect.min, galley, colour.into());
    rect
}

/// Buttons side by side, of which one is down.
pub fn choice<T: Copy + PartialEq>(ui: &mut Ui, chosen: &mut T, options: &[(T, &str)]) {
    for &(option, title) in options {
        if ui.add(egui::Button::new(title).selected(*chosen == option)).clicked() {
            *chosen = option;
        }
    }
}

/// A list that drops down, called `name`.
pub fn drop_down<T: Copy + PartialEq>(
    ui: &mut Ui,
    name: &str,
    chosen: &mut T,
    all: &[T],
    title: fn(T) -> &'static str,
) {
    let list = egui::ComboBox::from_id_salt(name).selected_text(title(*chosen)).width(60.0).show_ui(ui, |ui| {
        all.iter().for_each(|&option| drop(ui.selectable_value(chosen, option, title(option))));
    });
    list.response.accessible_name(name);
}

pub fn progress_bar(ui: &mut Ui, done: f32) {
    let ((rect, _), theme) =
        (ui.allocate_exact_size(vec2(ui.available_width().min(260.0), 7.0), Sense::hover()), theme_of(ui));
    ui.painter().rect_filled(rect, 3.0, theme.rule());
    ui.painter().rect_filled(rect.with_max_x(rect.left() + rect.width() * done), 3.0, accent(theme));
}

/// What a panel says when it has nothing to show.
pub fn placeholder(ui: &mut Ui, text: &str) {
    ui.add_space((ui.available_height() / 2.0 - 24.0).clamp(0.0, 70.0));
    ui.vertical_centered(|ui| ui.weak(text));
}

/// Pales the parts of `rect` to the left and right of `kept`.
pub fn veil_outside(painter: &Painter, rect: Rect, kept: egui::Rangef, theme: Theme) {
    for part in [rect.with_max_x(kept.min), rect.with_min_x(kept.max)].into_iter().filter(Rect::is_positive) {
        painter.rect_filled(part.intersect(rect), 0.0, Color32::from(theme.background()).gamma_multiply(0.5));
    }
}

/// A note laid over a picture.
pub fn badge(ui: &Ui, rect: Rect, align: Align2, text: &str) {
    let theme = theme_of(ui);
    let galley = ui.painter().layout(text.into(), SMALL, theme.text().into(), rect.width() * 0.8);
    let badge = align.align_size_within_rect(galley.size() + vec2(14.0, 6.0), rect.shrink(6.0));
    ui.painter().rect(badge, 4.0, theme.background(), Stroke::new(1.0, theme.rule()), egui::StrokeKind::Inside);
    ui.painter().galley(badge.min + vec2(7.0, 3.0), galley, theme.text().into());
    name(&ui.interact(badge, ui.scope_id().with("badge"), Sense::hover()), text);
}

pub fn texture(context: &Context, image: &Image) -> TextureHandle {
    let pixels = image.pixels.iter().map(|&[red, green, blue, _]| Color32::from_rgb(red, green, blue)).collect();
    context.load_texture("picture", ColorImage::new([image.width, image.height], pixels), TextureOptions::NEAREST)
}

/// Draws the part of `texture` that falls in `window` when the whole is laid over `whole`, which may be vast.
pub fn draw_texture(painter: &Painter, texture: &TextureHandle, whole: [[f64; 2]; 2], window: Rect) {
    let [[left, right], [top, bottom]] = whole;
    let seen = Rect::from_x_y_ranges(left as f32..=right as f32, top as f32..=bottom as f32).intersect(window);
    let part = |at: Pos2| {
        pos2(((f64::from(at.x) - left) / (right - left)) as f32, ((f64::from(at.y) - top) / (bottom - top)) as f32)
    };
    if seen.is_positive() {
        painter.image(texture.id(), seen, Rect::from_min_max(part(seen.min), part(seen.max)), Color32::WHITE);
    }
}

/// The values under the pointer in a chart. Unlike a hint, they come at once.
pub fn readout(response: &egui::Response, contents: impl FnOnce(&mut Ui)) {
    if response.hovered() && !response.dragged() && !response.ctx.any_popup_open() {
        response.ctx.set_cursor_icon(egui::CursorIcon::PointingHand);
        egui::Tooltip::for_widget(response).at_pointer().gap(16.0).show(contents);
    }
}

/// Names a painted area for screen readers and tests.
pub fn name(response: &egui::Response, name: &str) {
    response.widget_info(|| egui::WidgetInfo::labeled(egui::Role::Button, true, name));
}

pub fn bar_frame(ui: &Ui) -> egui::Frame {
    egui::Frame::new().fill(ui.visuals().panel_fill).inner_margin(egui::Margin::symmetric(8, 4))
}
