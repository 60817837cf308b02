//! Keeps egui's textures, so that a page that connects later gets them too. Each goes out as a PNG when it is first drawn.

use std::collections::HashMap;
use std::sync::Arc;

use egui::epaint::ImageDelta;
use egui::{Color32, ColorImage, ImageData, TextureFilter, TextureId, TexturesDelta};
use rustc_hash::FxHashMap;
use serde::Serialize;

/// Higher levels take longer than the bytes that they save would at 10 Mbit/s.
const DEFLATE_LEVEL: u8 = 3;

/// A PNG that replaces a texture, or with `at` a part of it.
#[derive(Serialize)]
pub struct Upload {
    id: u64,
    at: Option<[usize; 2]>,
    is_smooth: bool,
    len: usize,
}

struct Texture {
    image: Arc<ColorImage>,
    is_smooth: bool,
    /// What has changed since the page got it; `None` if it needs all.
    patches: Option<Vec<([usize; 2], Arc<ColorImage>)>>,
}

#[derive(Default)]
pub struct Textures(HashMap<u64, Texture>);

pub fn number(id: TextureId) -> u64 {
    match id {
        TextureId::Managed(number) => 2 * number,
        TextureId::User(number) => 2 * number + 1,
    }
}

impl Textures {
    pub fn set(&mut self, delta: &mut TexturesDelta) {
        for (id, changes) in delta.set.drain() {
            changes.into_iter().for_each(|change| self.change(number(id), change));
        }
    }

    /// After the frame.
    pub fn free(&mut self, delta: &mut TexturesDelta) {
        delta.free.drain().for_each(|id| drop(self.0.remove(&number(id))));
    }

    fn change(&mut self, id: u64, ImageDelta { image: ImageData::Color(image), options, pos }: ImageDelta) {
        match (pos, self.0.get_mut(&id)) {
            (Some(at @ [left, top]), Some(texture)) => {
                let whole = Arc::make_mut(&mut texture.image);
                let rows = whole.pixels.chunks_mut(whole.size[0]).skip(top);
                for (row, part) in rows.zip(image.pixels.chunks(image.width().max(1))) {
                    row[left..][..part.len()].copy_from_slice(part);
                }
                texture.patches.iter_mut().for_each(|patches| patches.push((at, image.clone())));
            }
            _ => {
                let is_smooth = options.magnification == TextureFilter::Linear;
                self.0.insert(id, Texture { image, is_smooth, patches: None });
            }
        }
    }

    /// The page drops all others.
    pub fn ids(&self) -> Vec<u64> {
        let mut ids: Vec<u64> = self.0.keys().copied().collect();
        ids.sort_unstable();
        ids
    }

    /// For a new page.
    pub fn forget_sending(&mut self) {
        self.0.values_mut().for_each(|texture| texture.patches = None);
    }

    /// Appends what the page lacks of one.
    pub fn send(&mut self, id: u64, uploads: &mut Vec<Upload>, files: &mut Vec<u8>) {
        let Some(Texture { image, is_smooth, patches }) = self.0.get_mut(&id) else { return };
        let parts = match patches.replace(Vec::new()) {
            Some(patches) => patches.into_iter().map(|(at, image)| (Some(at), image)).collect(),
            None => vec![(None, image.clone())],
        };
        for (at, image) in parts.into_iter().filter(|(_, image)| !image.pixels.is_empty()) {
            let start = files.len();
            write_png(&image, files).expect("a picture that is not empty can be written to memory");
            uploads.push(Upload { id, at, is_smooth: *is_smooth, len: files.len() - start });
        }
    }
}

/// The colours and each pixel's place among them, if a byte can hold that.
fn with_palette(pixels: &[Color32]) -> Option<(Vec<Color32>, Vec<u8>)> {
    let (mut places, mut palette) = (FxHashMap::<Color32, usize>::default(), Vec::new());
    let mut indices = Vec::with_capacity(pixels.len());
    for run in pixels.chunk_by(Color32::eq) {
        let place = *places.entry(run[0]).or_insert_with(|| {
            palette.push(run[0]);
            palette.len() - 1
        });
        indices.resize(indices.len() + run.len(), place.try_into().ok()?);
    }
    Some((palette, indices))
}

/// The colours stay premultiplied, and the page takes them as they are.
fn write_png(image: &ColorImage, out: &mut Vec<u8>) -> Result<(), png::EncodingError> {
    let mut encoder = png::Encoder::new(out, image.width() as u32, image.height() as u32);
    encoder.set_deflate_compression(png::DeflateCompression::Level(DEFLATE_LEVEL));
    // Most lines of a timeline repeat the one above.
    encoder.set_filter(png::Filter::Up);
    let bytes = match with_palette(&image.pixels) {
        Some((palette, indices)) => {
            encoder.set_color(png::ColorType::Indexed);
            encoder.set_palette(Vec::from_iter(palette.iter().flat_map(|colour| [colour.r(), colour.g(), colour.b()])));
            encoder.set_trns(Vec::from_iter(palette.iter().map(Color32::a)));
            indices
        }
        None => {
            encoder.set_color(png::ColorType::Rgba);
            image.pixels.iter().flat_map(Color32::to_array).collect()
        }
    };
    encoder.write_header()?.write_image_data(&bytes)
}
