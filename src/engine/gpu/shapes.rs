//! The tunable sizes of the GPU engine's work, all in this one place.

use std::{fmt, str::FromStr};

use crate::{Error, Result, pairs};

/// How the GPU engine cuts up its work. Shapes change its speed, and no bit of any result.
///
/// A card times them for itself when it first meets a long job, unless
/// [`Gpu::with_shapes`](crate::Gpu::with_shapes) fixes them. They are written as
/// `block=1024,workgroup=128,queries=2,span=4,slices=2048`, and any that are left out keep their
/// defaults. Each is an upper limit, which a job's registers may lower.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shapes {
    /// Samples of a block in one round of dispatches.
    pub(crate) block: usize,
    /// Threads in a workgroup.
    pub(crate) workgroup: usize,
    /// Groups of four queries in a thread's tile.
    pub(crate) queries: usize,
    /// Groups of four support points in a thread's tile.
    pub(crate) span: usize,
    /// Slices of the support in one dispatch.
    pub(crate) slices: usize,
}

impl Default for Shapes {
    fn default() -> Self {
        Self { block: 1024, workgroup: 128, queries: 2, span: 4, slices: 2048 }
    }
}

impl Shapes {
    /// The shapes that differ from these in one value.
    pub(crate) fn neighbours(mut self) -> impl Iterator<Item = Self> {
        let ranges = self.fields().map(|(.., [least, most])| least.ilog2()..=most.ilog2());
        ranges.into_iter().enumerate().flat_map(move |(field, powers)| {
            powers.map(move |power| {
                let mut changed = self;
                *changed.fields()[field].1 = 1 << power;
                changed
            })
        })
    }

    /// Each shape's name, its place, and the least and greatest power of two that it may be.
    /// Those that matter most come first.
    fn fields(&mut self) -> [(&'static str, &mut usize, [usize; 2]); 5] {
        [
            ("queries", &mut self.queries, [1, 4]),
            ("workgroup", &mut self.workgroup, [32, 256]),
            ("span", &mut self.span, [1, 4]),
            ("slices", &mut self.slices, [128, 8192]),
            ("block", &mut self.block, [64, 1024]),
        ]
    }
}

impl FromStr for Shapes {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let invalid = |problem| Error::setting("gpu_shapes", problem);
        let mut shapes = Self::default();
        for (key, value) in pairs::read(text.split(',')).map_err(invalid)? {
            let field = shapes.fields().into_iter().find(|(name, ..)| *name == key);
            let Some((name, place, [least, most])) = field else {
                return Err(invalid(format!(
                    "takes block, workgroup, queries, span and slices, not {key:?}"
                )));
            };
            let legal = |size: &usize| size.is_power_of_two() && (least..=most).contains(size);
            *place = value.parse().ok().filter(legal).ok_or_else(|| {
                invalid(format!(
                    "{name} must be a power of two from {least} to {most}, not {value:?}"
                ))
            })?;
        }
        Ok(shapes)
    }
}

impl fmt::Display for Shapes {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { block, workgroup, queries, span, slices } = self;
        write!(
            formatter,
            "block={block},workgroup={workgroup},queries={queries},span={span},slices={slices}"
        )
    }
}
