//! The flame graph: callers above their callees, each as wide as its share of the samples.

use rankline_analysis::{FunctionId, Tables};

use super::SMALL;
use super::sample_tree::SampleTree;
use crate::canvas::{Anchor, Area, Canvas};
use crate::palette::Palette;
use crate::words;

pub const BAR_HEIGHT: f32 = 19.0;
const NARROWEST_BAR: f32 = 1.5;
pub const NARROWEST_NAMED_BAR: f32 = 24.0;

pub struct Bar {
    pub node: usize,
    pub depth: usize,
    left: f32,
    width: f32,
}

/// The path `zoomed` fills the width.
pub fn bars(tree: &SampleTree, zoomed: &[FunctionId], width: f32) -> Vec<Bar> {
    let (mut bars, mut callees, mut time_ns) = (Vec::new(), tree.roots(), tree.time_ns);
    for function in zoomed {
        let Some(&node) = callees.iter().find(|&&node| tree.nodes[node].frame.function == *function) else { break };
        bars.push(Bar { node, depth: bars.len(), left: 0.0, width });
        (callees, time_ns) = (&tree.children[node], tree.nodes[node].total.time_ns);
    }
    let mut pending = vec![(callees, bars.len(), 0.0)];
    while let Some((callees, depth, mut left)) = pending.pop() {
        for &node in callees {
            let width = width * (tree.nodes[node].total.time_ns as f64 / time_ns.max(1) as f64) as f32;
            if width >= NARROWEST_BAR {
                bars.push(Bar { node, depth, left, width });
                pending.push((&tree.children[node], depth + 1, left));
            }
            left += width;
        }
    }
    bars
}

impl Bar {
    /// Where it lies in a graph that fills `graph`.
    pub fn area(&self, graph: Area) -> Area {
        let line = graph.line(self.depth, BAR_HEIGHT);
        Area { left: line.left + self.left, width: (self.width - 1.0).max(1.0), height: BAR_HEIGHT - 1.0, ..line }
    }

    pub fn draw(&self, canvas: &mut dyn Canvas, graph: Area, tree: &SampleTree, tables: &Tables, palette: &Palette) {
        let (area, function) = (self.area(graph), tree.nodes[self.node].frame.function);
        let colour = palette.look(palette.state_of(function)).colour;
        canvas.fill(area, colour);
        if area.width >= NARROWEST_NAMED_BAR {
            let (at, name) =
                ([area.left + 4.0, area.centre()[1]], words::short_function(&tables.function(function).name));
            canvas.fitted_text(at, Anchor::Start, &name, (SMALL, colour.ink()), area.width - 8.0);
        }
    }
}
