//! Vectors stored side by side, so that one SIMD load fetches the same coordinate of many.

use std::ops::Range;

use crate::simd::Real;

/// How many vectors share a panel.
pub(super) const PANEL: usize = 64;

/// One coordinate of a panel's vectors.
#[derive(Clone, Copy)]
#[repr(align(64))]
pub(super) struct Row<T>(pub [T; PANEL]);

/// A growing list of vectors of `depth` numbers. The last panel is padded with zeros.
pub(super) struct Panels<T> {
    rows: Vec<Row<T>>,
    depth: usize,
    len: usize,
}

impl<T: Real> Panels<T> {
    pub fn new(depth: usize) -> Self {
        Self { rows: Vec::new(), depth, len: 0 }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn depth(&self) -> usize {
        self.depth
    }

    pub fn clear(&mut self) {
        self.rows.clear();
        self.len = 0;
    }

    #[inline(always)]
    pub fn push(&mut self, vector: impl IntoIterator<Item = T>) {
        let panel = self.len / PANEL;
        let column = self.len % PANEL;
        self.rows.resize((panel + 1) * self.depth, Row([T::zeroed(); PANEL]));
        for (row, value) in self.rows[panel * self.depth..].iter_mut().zip(vector) {
            row.0[column] = value;
        }
        self.len += 1;
    }

    /// The rows of these panels.
    #[inline(always)]
    pub fn rows(&self, panels: Range<usize>) -> &[Row<T>] {
        &self.rows[panels.start * self.depth..panels.end * self.depth]
    }

    #[inline(always)]
    pub fn get(&self, index: usize, coordinate: usize) -> T {
        self.rows[index / PANEL * self.depth + coordinate].0[index % PANEL]
    }

    /// The same vectors with only these of their coordinates.
    pub fn select(&self, coordinates: &[usize]) -> Self {
        let panels = self.rows.chunks(self.depth);
        let rows = panels.flat_map(|panel| coordinates.iter().map(|&it| panel[it])).collect();
        Self { rows, depth: coordinates.len(), len: self.len }
    }

    #[inline(always)]
    pub fn at(&mut self, index: usize, coordinate: usize) -> &mut T {
        &mut self.rows[index / PANEL * self.depth + coordinate].0[index % PANEL]
    }
}
