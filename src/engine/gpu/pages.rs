//! Lists on the device that grow, in the panels of `shaders/common.wgsl`.

use std::ops::Range;

use wgpu::Buffer;

use super::{
    geometry::PANEL,
    params::counts,
    recorder::{Recorder, Size},
};
use crate::{Result, simd::Real};

/// Items of `width` numbers, spread over as many buffers as they need.
pub(super) struct Pages {
    pub width: usize,
    /// The most items in a buffer; a whole number of panels.
    page: usize,
    buffers: Vec<Buffer>,
    capacity: usize,
}

/// Where items go: in groups of `group`, the first from `first` on and each `apart` from the last.
/// Several groups must lie in one buffer, and be few enough to send at once.
pub(super) struct Places {
    pub first: usize,
    pub groups: usize,
    pub group: usize,
    pub apart: usize,
}

impl From<Range<usize>> for Places {
    fn from(items: Range<usize>) -> Self {
        Self { first: items.start, groups: 1, group: items.len(), apart: 0 }
    }
}

impl Pages {
    pub fn new(width: usize, page: usize) -> Self {
        Self { width, page, buffers: Vec::new(), capacity: 0 }
    }

    /// One buffer of plain numbers, as large as the device allows.
    pub fn flat<T: Real>(recorder: &mut Recorder<T>) -> Self {
        let mut pages = Self::new(1, recorder.capacity() / PANEL * PANEL);
        pages.reserve(recorder, 1);
        pages
    }

    /// Makes room for `len` items. New ones are 0, and growing copies each only a few times.
    pub fn reserve<T: Real>(&mut self, recorder: &mut Recorder<T>, len: usize) {
        while self.capacity < len {
            let full = self.capacity / self.page;
            let items = (len - full * self.page).max(16 * PANEL).next_power_of_two().min(self.page);
            let larger = recorder.storage(items * self.width);
            self.buffers.drain(full..).for_each(|old| recorder.copy(&old, &larger));
            self.buffers.push(larger);
            self.capacity = full * self.page + items;
        }
    }

    /// The buffer of a list that needs only one.
    pub fn only(&self) -> &Buffer {
        &self.buffers[0]
    }

    /// The buffer that holds an item, and its place there.
    pub fn locate(&self, item: usize) -> (&Buffer, usize) {
        (&self.buffers[item / self.page], item % self.page)
    }

    /// Cuts items into runs of at most `longest` that each lie in one buffer.
    pub fn runs(
        &self,
        items: Range<usize>,
        longest: usize,
    ) -> impl Iterator<Item = Range<usize>> + use<> {
        let page = self.page;
        let mut start = items.start;
        std::iter::from_fn(move || {
            let run = start..items.end.min(start + longest.min(page - start % page));
            start = run.end;
            Some(run).filter(|run| !run.is_empty())
        })
    }

    /// Uploads items. `fill` gets runs of them, counted from the first, to write item after item.
    pub fn load<T: Real>(
        &mut self,
        recorder: &mut Recorder<T>,
        places: impl Into<Places>,
        mut fill: impl FnMut(Range<usize>, &mut [T]),
    ) -> Result<()> {
        let Places { first: start, groups, group, apart } = places.into();
        self.reserve(recorder, start + (groups - 1) * apart + group);
        let items = start..start + groups * group;
        for run in self.runs(items, recorder.items_at_once(self.width)) {
            let (buffer, first) = self.locate(run.start);
            let len = run.len() * self.width;
            recorder.make_room(len, 0)?;
            let (sent, values) = recorder.send(len);
            fill(run.start - start..run.end - start, values);
            let params =
                counts!(Load { sent, first, count: run.len(), width: self.width, group, apart });
            recorder.run(params, &[buffer], Size::threads(len))?;
        }
        Ok(())
    }

    /// Uploads the first `len` items, whose numbers `item` gives.
    pub fn load_each<T: Real, I: Iterator<Item = f64>>(
        &mut self,
        recorder: &mut Recorder<T>,
        len: usize,
        item: impl Fn(usize) -> I,
    ) -> Result<()> {
        self.load(recorder, 0..len, |run, values| {
            values
                .iter_mut()
                .zip(run.flat_map(&item))
                .for_each(|(place, it)| *place = T::narrow(it));
        })
    }

    /// Adds these `rows` of the items to the results, item after item.
    pub fn store<T: Real>(
        &self,
        recorder: &mut Recorder<T>,
        items: Range<usize>,
        rows: Range<usize>,
    ) -> Result<()> {
        for run in self.runs(items, recorder.items_at_once(rows.len())) {
            let (buffer, first) = self.locate(run.start);
            store(recorder, buffer, self.width, first..first + run.len(), rows.clone())?;
        }
        Ok(())
    }

    /// Copies these `rows` of the first `len` items into pages of another size, on the device.
    pub fn select<T: Real>(
        &mut self,
        recorder: &mut Recorder<T>,
        len: usize,
        rows: &[usize],
        page: usize,
    ) -> Result<()> {
        if page == self.page && rows.iter().copied().eq(0..self.width) {
            return Ok(());
        }
        let mut new = Self::new(rows.len(), page);
        new.reserve(recorder, len.max(1));
        for run in self
            .runs(0..len.next_multiple_of(PANEL), usize::MAX)
            .flat_map(|it| new.runs(it, usize::MAX))
        {
            let (old_buffer, old_first) = self.locate(run.start);
            let (buffer, first) = new.locate(run.start);
            let params = counts!(Select {
                listed: recorder.send_list(rows.iter().map(|&row| row as f64))?,
                quads: run.len() / 4,
                old_first: old_first / 4,
                old_width: self.width,
                new_first: first / 4,
                new_width: new.width,
            });
            recorder.run(
                params,
                &[old_buffer, buffer],
                Size::threads(run.len() / 4 * new.width),
            )?;
        }
        *self = new;
        Ok(())
    }
}

/// Adds some `rows` of a buffer's items, which have `width` numbers, to the results.
pub(super) fn store<T: Real>(
    recorder: &mut Recorder<T>,
    buffer: &Buffer,
    width: usize,
    items: Range<usize>,
    rows: Range<usize>,
) -> Result<()> {
    let len = items.len() * rows.len();
    recorder.make_room(0, len)?;
    let params = counts!(Store {
        returned: recorder.expect(len),
        first: items.start,
        count: items.len(),
        width,
        first_row: rows.start,
        rows: rows.len(),
    });
    recorder.run(params, &[buffer], Size::threads(len))
}

/// A number in the two parts of `Split` in `shaders/common.wgsl`.
pub(super) fn split<T: Real>(value: f64) -> [f64; 2] {
    let high = T::narrow(value).into();
    [high, value - high]
}
