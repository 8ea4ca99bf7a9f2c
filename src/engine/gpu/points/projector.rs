//! The landmarks' inverse factor on the device, and the two products that make a projection.

use std::{ops::Range, sync::Arc};

use wgpu::Buffer;

use super::GpuTerms;
use crate::{
    Result,
    engine::{
        gpu::{
            geometry::{PANEL, parts},
            pages::Pages,
            params::{Partials, counts},
            recorder::{Recorder, Size},
            walker::Walker,
        },
        state::landmarks::InverseFactor,
    },
    simd::Real,
};

/// The numbers in a tile of `band.wgsl`.
const TILE: usize = 16;

/// L⁻¹ on the device, and the room between its two products.
pub(super) struct Projector {
    /// Quads of its rows, and their tiles.
    bands: Vec<(Range<usize>, Buffer)>,
    quads: usize,
    whitened: Pages,
    /// The factor that the bands hold.
    factor: Option<Arc<InverseFactor>>,
}

impl Projector {
    /// Refuses a budget whose results, or a quad of whose factor's rows, need several buffers.
    pub fn check_fits<T: Real>(Walker { job, recorder, .. }: &Walker<T>) -> Result<()> {
        let width = (job.channels.count() + job.columns()).max(4);
        let values = job.budget.unwrap_or(0).next_multiple_of(PANEL) * width;
        recorder.gpu.limits().check(values * size_of::<T>())
    }

    pub fn new<T: Real>(recorder: &mut Recorder<T>, landmarks: usize) -> Self {
        let quads = landmarks.div_ceil(4);
        let mut bands = Vec::new();
        let mut start = 0;
        while start < quads {
            let fits = |&end: &usize| before(end) - before(start) <= recorder.capacity();
            let end = (start + 1..=quads).take_while(fits).last().unwrap_or(start + 1);
            bands.push((start..end, recorder.storage(before(end) - before(start))));
            start = end;
        }
        Self { bands, quads, whitened: Pages::flat(recorder), factor: None }
    }

    /// Uploads a factor, unless it is there already.
    pub fn load<T: Real>(
        &mut self,
        recorder: &mut Recorder<T>,
        factor: &Arc<InverseFactor>,
    ) -> Result<()> {
        if self.factor.replace(factor.clone()).is_some_and(|held| Arc::ptr_eq(&held, factor)) {
            return Ok(());
        }
        for (rows, band) in &self.bands {
            for quad in rows.clone() {
                recorder.write(
                    band,
                    before(quad) - before(rows.start),
                    TILE * (quad + 1),
                    |tiles| {
                        tiles.fill(T::zeroed());
                        for row in 4 * quad..factor.len().min(4 * quad + 4) {
                            let places = tiles[row % 4..].iter_mut().step_by(4);
                            places
                                .zip(factor.row(row))
                                .for_each(|(place, &it)| *place = T::narrow(it));
                        }
                    },
                )?;
            }
        }
        Ok(())
    }

    /// Forms L⁻¹v for each column v of these sums.
    pub fn whiten<T: Real>(&mut self, walker: &mut Walker<T>, values: Partials) -> Result<()> {
        let Walker { recorder, partials, .. } = walker;
        let columns = values.columns as usize;
        self.whitened.reserve(recorder, (4 * self.quads).next_multiple_of(PANEL) * columns);
        for (rows, band) in &self.bands {
            let params = counts!(Whiten {
                values: values;
                first_row: rows.start,
                end_row: rows.end,
                parts: self.parts(),
            });
            let size = self.size(rows, rows.len(), columns);
            recorder.run(params, &[band, partials.only(), self.whitened.only()], size)?;
        }
        Ok(())
    }

    /// Adds L⁻ᵀ times those to the compacted coefficients, and reports them.
    pub fn project<T: Real>(&self, walker: &mut Walker<T>, compacted: &GpuTerms) -> Result<()> {
        let channels = walker.job.channels.count();
        let columns = walker.job.columns();
        let Walker { recorder, partials, .. } = walker;
        let results = compacted.len * (channels + columns);
        recorder.make_room(0, results)?;
        let returned = recorder.expect(results);
        // The last band reaches every landmark, so it goes first.
        for (rows, band) in self.bands.iter().rev() {
            for run in compacted.coefficients.runs(0..4 * rows.end, usize::MAX) {
                let params = counts!(Project {
                    first_row: rows.start,
                    end_row: rows.end,
                    first_quad: run.start / 4,
                    quads: run.len() / 4,
                    landmarks: compacted.len,
                    channels,
                    columns,
                    parts: self.parts(),
                    continues: rows.end < self.quads,
                    returned,
                    one: 1,
                });
                let (coefficients, _) = compacted.coefficients.locate(run.start);
                let buffers = [band, self.whitened.only(), partials.only(), coefficients];
                recorder.run(params, &buffers, self.size(rows, run.len() / 4, columns))?;
            }
        }
        Ok(())
    }

    fn parts(&self) -> usize {
        parts(self.quads, 4)
    }

    /// Of a product of these rows' band that has so many quads of results in each column.
    fn size(&self, rows: &Range<usize>, quads: usize, columns: usize) -> Size {
        // Reading a number from memory counts for several operations.
        let work = 8 * TILE * rows.len() * rows.end * columns;
        Size { groups: Size::threads(quads * self.parts()).groups * columns, work }
    }
}

/// The numbers in the tiles before this quad of rows.
fn before(quad: usize) -> usize {
    TILE * quad * (quad + 1) / 2
}
