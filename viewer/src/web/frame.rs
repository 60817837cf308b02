//! One frame as a message to the page. Lengths are four bytes, lowest first.
//!
//! ```text
//! length   deflated: length, the head as JSON, the columns of the new meshes
//! the PNG of each upload, and then each download
//! ```

use std::io::Write;

use egui::epaint::Primitive;
use egui::{ClippedPrimitive, CursorIcon};
use flate2::Compression;
use flate2::write::ZlibEncoder;
use serde::Serialize;

use super::meshes::{Meshes, NewMesh};
use super::textures::{self, Textures, Upload};
use crate::handover::Handover;

/// All that is on the screen. One that is the same as the last is not sent.
#[derive(Clone, PartialEq, Serialize)]
pub struct Scene {
    pub pixels: [u32; 2],
    pub background: [u8; 4],
    pub title: String,
    pub cursor: &'static str,
    /// In order: the mesh, its texture, and the left, top, right and bottom of its clipping.
    pub drawn: Vec<(u32, u64, [i32; 4])>,
}

#[derive(Serialize)]
struct Head<'a> {
    #[serde(flatten)]
    scene: &'a Scene,
    textures: Vec<u64>,
    uploads: Vec<Upload>,
    meshes: Vec<NewMesh>,
    copied: Option<String>,
    table_name: Option<String>,
    /// Names and lengths.
    downloads: Vec<(&'a str, usize)>,
}

/// What one page has been sent.
#[derive(Default)]
pub struct Encoder {
    meshes: Meshes,
    last: Option<Scene>,
}

pub struct Frame {
    /// With nothing drawn yet.
    pub scene: Scene,
    pub primitives: Vec<ClippedPrimitive>,
    pub pixels_per_point: f32,
    pub copied: Option<String>,
    pub handover: Handover,
}

impl Encoder {
    /// `None` if the page has all of it.
    pub fn encode(&mut self, frame: Frame, textures: &mut Textures) -> Option<Vec<u8>> {
        let Frame { mut scene, primitives, pixels_per_point, copied, handover } = frame;
        let (mut uploads, mut files) = (Vec::new(), Vec::new());
        for ClippedPrimitive { clip_rect, primitive } in primitives {
            let Primitive::Mesh(mesh) = primitive else { continue };
            let edges = [clip_rect.left(), clip_rect.top(), clip_rect.right(), clip_rect.bottom()];
            let texture = textures::number(mesh.texture_id);
            textures.send(texture, &mut uploads, &mut files);
            let clipping = edges.map(|edge| (edge * pixels_per_point).round() as i32);
            scene.drawn.push((self.meshes.add(&mesh, pixels_per_point), texture, clipping));
        }
        let (meshes, columns) = self.meshes.end_frame();
        let Handover { downloads, table_name } = handover;
        if self.last.as_ref() == Some(&scene) && uploads.is_empty() && copied.is_none() && downloads.is_empty() {
            return None;
        }
        downloads.iter().for_each(|download| files.extend_from_slice(&download.bytes));
        let downloads = downloads.iter().map(|download| (download.name.as_str(), download.bytes.len())).collect();
        let scene = self.last.insert(scene);
        let head = Head { scene, textures: textures.ids(), uploads, meshes, copied, table_name, downloads };
        let head = serde_json::to_vec(&head).expect("its keys are text");
        Some(behind_length(&deflate(&behind_length(&head, &columns)), &files))
    }
}

fn behind_length(first: &[u8], rest: &[u8]) -> Vec<u8> {
    [&(first.len() as u32).to_le_bytes(), first, rest].concat()
}

fn deflate(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = ZlibEncoder::new(Vec::new(), Compression::new(4));
    encoder.write_all(bytes).and_then(|()| encoder.finish()).expect("it writes to memory")
}

/// The name in CSS.
pub fn cursor_name(icon: CursorIcon) -> &'static str {
    use CursorIcon::*;
    match icon {
        PointingHand => "pointer",
        Text => "text",
        Crosshair => "crosshair",
        Grab => "grab",
        Grabbing => "grabbing",
        Move | AllScroll => "move",
        NotAllowed | NoDrop => "not-allowed",
        ResizeHorizontal | ResizeColumn | ResizeEast | ResizeWest => "ew-resize",
        ResizeVertical | ResizeRow | ResizeNorth | ResizeSouth => "ns-resize",
        ResizeNwSe | ResizeNorthWest | ResizeSouthEast => "nwse-resize",
        ResizeNeSw | ResizeNorthEast | ResizeSouthWest => "nesw-resize",
        _ => "default",
    }
}
