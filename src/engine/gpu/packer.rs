//! Lays numbers out in the panels of `shaders/common.wgsl`.

use std::ops::Range;

use rayon::prelude::*;

use super::geometry::PANEL;
use crate::{engine::encoding::Encoding, simd::Real};

/// Packs a growing run of inputs. Uploads are whole panels, so it remembers the unfinished one.
pub(super) struct Packer<T> {
    panels: Vec<T>,
}

impl<T: Real> Packer<T> {
    pub fn new() -> Self {
        Self { panels: Vec::new() }
    }

    /// Packs the inputs for these places, which follow those of the last call or start a panel.
    /// Returns the panels that changed, after their offset in the buffer.
    pub fn pack<'a>(
        &mut self,
        encoding: &Encoding,
        replicates: usize,
        places: Range<usize>,
        input: impl Fn(usize, usize) -> &'a [f64] + Sync,
    ) -> (usize, &[T]) {
        let depth = encoding.depth();
        let (size, first) = (replicates * depth * PANEL, places.start / PANEL);
        let kept = if places.start.is_multiple_of(PANEL) { 0 } else { size };
        self.panels.drain(..self.panels.len() - kept);
        self.panels.resize((places.end.div_ceil(PANEL) - first) * size, T::zeroed());

        let panels =
            self.panels.par_chunks_mut(size).enumerate().with_min_len((1 << 15) / size + 1);
        panels.for_each(|(index, panel)| {
            let start = (first + index) * PANEL;
            let mut encoded = vec![T::zeroed(); depth];
            for place in places.start.max(start)..places.end.min(start + PANEL) {
                for (replicate, rows) in panel.chunks_mut(depth * PANEL).enumerate() {
                    encoding.encode(input(place - places.start, replicate), &mut encoded);
                    for (row, &value) in rows.chunks_mut(PANEL).zip(&encoded) {
                        row[place - start] = value;
                    }
                }
            }
        });
        (first * size, &self.panels)
    }
}

/// Packs columns of equal length, such as each channel's coefficients.
pub(super) fn pack_columns<T: Real>(columns: &[&[f64]]) -> Vec<T> {
    let len = columns.first().map_or(0, |column| column.len());
    let mut panels = vec![T::zeroed(); len.next_multiple_of(PANEL) * columns.len()];
    for (channel, column) in columns.iter().enumerate() {
        for (index, &value) in column.iter().enumerate() {
            panels[place(index, channel, columns.len())] = T::narrow(value);
        }
    }
    panels
}

/// The first `len` values of one of `channels` packed columns.
pub(super) fn unpack_column<T: Real>(
    panels: &[T],
    channel: usize,
    channels: usize,
    len: usize,
) -> Vec<f64> {
    (0..len).map(|index| panels[place(index, channel, channels)].into()).collect()
}

fn place(index: usize, channel: usize, channels: usize) -> usize {
    (index / PANEL * channels + channel) * PANEL + index % PANEL
}
