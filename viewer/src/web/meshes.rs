//! Meshes as the page gets them. It keeps those of its last frame, so a panel that has not changed costs a number.
//!
//! A mesh is six columns of zigzag varints, each the change from the number before it: x and y in sixteenths of a pixel, u
//! and v in 65,536ths, the colour as one word, and the indices.

use std::collections::HashMap;

use egui::Mesh;
use rankline_analysis::format::varint;
use serde::Serialize;

/// A picture that is stretched while its successor is awaited may reach far off the screen.
const FARTHEST_PIXEL: f32 = 1e9;

#[derive(Serialize)]
pub struct NewMesh {
    id: u32,
    vertices: usize,
    indices: usize,
}

#[derive(Default)]
pub struct Meshes {
    /// By their bytes.
    of_last_frame: HashMap<Vec<u8>, u32>,
    of_this_frame: HashMap<Vec<u8>, u32>,
    last_id: u32,
    new: Vec<NewMesh>,
    columns: Vec<u8>,
}

fn put_column(out: &mut Vec<u8>, values: impl Iterator<Item = i64>) {
    let mut last = 0;
    values.for_each(|value| varint::put_signed(out, value - std::mem::replace(&mut last, value)));
}

fn encode(Mesh { vertices, indices, .. }: &Mesh, pixels_per_point: f32) -> Vec<u8> {
    let place = |point: f32| ((point * pixels_per_point).clamp(-FARTHEST_PIXEL, FARTHEST_PIXEL) * 16.0).round() as i64;
    let part = |of_texture: f32| i64::from((of_texture * 65_536.0).round() as i32);
    let mut out = Vec::with_capacity(8 * vertices.len() + indices.len());
    put_column(&mut out, vertices.iter().map(|vertex| place(vertex.pos.x)));
    put_column(&mut out, vertices.iter().map(|vertex| place(vertex.pos.y)));
    put_column(&mut out, vertices.iter().map(|vertex| part(vertex.uv.x)));
    put_column(&mut out, vertices.iter().map(|vertex| part(vertex.uv.y)));
    put_column(&mut out, vertices.iter().map(|vertex| u32::from_le_bytes(vertex.color.to_array()).into()));
    put_column(&mut out, indices.iter().map(|&index| index.into()));
    out
}

impl Meshes {
    /// Gives the number by which the page knows it.
    pub fn add(&mut self, mesh: &Mesh, pixels_per_point: f32) -> u32 {
        *self.of_this_frame.entry(encode(mesh, pixels_per_point)).or_insert_with_key(|bytes| {
            self.of_last_frame.get(bytes).copied().unwrap_or_else(|| {
                self.last_id = self.last_id.wrapping_add(1);
                self.new.push(NewMesh { id: self.last_id, vertices: mesh.vertices.len(), indices: mesh.indices.len() });
                self.columns.extend_from_slice(bytes);
                self.last_id
            })
        })
    }

    /// Those that the page lacks, and their columns.
    pub fn end_frame(&mut self) -> (Vec<NewMesh>, Vec<u8>) {
        self.of_last_frame = std::mem::take(&mut self.of_this_frame);
        (std::mem::take(&mut self.new), std::mem::take(&mut self.columns))
    }
}
