//! Keeps targets of any size within the range of `f32`.
//!
//! The recursion is linear in its targets, so an engine may be given them in units of a power of two.
//! That changes no digit, and so the units need not be remembered.

use std::{borrow::Cow, ops::RangeInclusive};

use crate::engine::{Basis, Channels, Feed, Precision, State, blocked::Readback};

/// The sizes, in its unit, that the largest target or coefficient of a channel may have.
const SAFE_SIZES: RangeInclusive<f64> = 1.0 / (1u64 << 32) as f64..=(1u64 << 32) as f64;

/// A power of two for each channel, which for all ordinary data is 1.
#[derive(Clone)]
pub(crate) struct Units {
    channels: Channels,
    /// For each target of a row: its unit, and its largest size so far. Empty in `f64`.
    units: Vec<f64>,
    sizes: Vec<f64>,
}

impl Units {
    /// Those that suit a state, and the rows that it will learn next.
    pub fn of(state: &State, precision: Precision, next: Option<&Feed<'_>>) -> Self {
        let channels = state.channels;
        let mut sizes: Vec<f64> = Vec::new();
        if precision == Precision::F32 {
            sizes = vec![0.0; channels.replicates * channels.targets];
            for (channel, f) in state.iterates.iter().enumerate() {
                let size = &mut sizes[channels.target_of(channel)];
                *size = size.max(f.scale.abs() * largest(f.coefficients.iter()));
            }
        }
        if let Some(rows) = next {
            widen(&mut sizes, rows);
        }
        let unit =
            |&size: &f64| if is_safe(size) { 1.0 } else { libm::scalbn(1.0, libm::ilogb(size)) };
        Self { channels, units: sizes.iter().map(unit).collect(), sizes }
    }

    /// Takes these rows as the next, unless they need other units.
    pub fn admit(&mut self, rows: &Feed<'_>) -> bool {
        let mut sizes = self.sizes.clone();
        widen(&mut sizes, rows);
        let is_served = sizes.iter().zip(&self.units).all(|(size, unit)| is_safe(size / unit))
            && (rows.loss.is_squared() || self.units.iter().all(|&unit| unit == self.units[0]));
        if is_served {
            self.sizes = sizes;
        }
        is_served
    }

    fn are_all_one(&self) -> bool {
        self.units.iter().all(|&unit| unit == 1.0)
    }

    pub fn of_channel(&self, channel: usize) -> f64 {
        self.units.get(self.channels.target_of(channel)).copied().unwrap_or(1.0)
    }

    /// Follows a change to the channels `kept`, which make up `channels`.
    pub fn keep(&mut self, channels: Channels, kept: &[usize]) {
        for list in [&mut self.units, &mut self.sizes].into_iter().filter(|it| !it.is_empty()) {
            let old = std::mem::replace(list, vec![0.0; channels.replicates * channels.targets]);
            for (new, &channel) in kept.iter().enumerate() {
                list[channels.target_of(new)] = old[self.channels.target_of(channel)];
            }
        }
        self.channels = channels;
    }

    /// The state as an engine is to see it.
    pub fn state<'a>(&self, state: &'a State) -> Cow<'a, State> {
        if self.are_all_one() {
            return Cow::Borrowed(state);
        }
        let mut state = state.clone();
        for (channel, f) in state.iterates.iter_mut().enumerate() {
            let mut lists = vec![&mut f.coefficients, &mut f.sum_offsets];
            if let Basis::Curves(slopes) = &mut state.basis {
                lists.extend([&mut slopes.values[channel], &mut slopes.open_coefficients[channel]]);
            }
            for value in lists.into_iter().flatten() {
                *value /= self.of_channel(channel);
            }
        }
        Cow::Owned(state)
    }

    /// Rows as an engine is to see them.
    pub fn rows<'a>(&self, rows: &'a Feed<'_>) -> Feed<'a> {
        let mut rows = rows.slice(0..rows.len());
        if !self.are_all_one() {
            let targets = rows.targets.iter().zip(self.units.iter().cycle());
            rows.targets = targets.map(|(target, unit)| target / unit).collect();
            rows.loss = rows.loss.in_units_of(self.units[0]);
        }
        rows
    }

    /// Brings an engine's sums, by query and then channel, back to the user's units.
    pub fn restore_sums(&self, mut sums: Vec<f64>) -> Vec<f64> {
        for (sum, channel) in sums.iter_mut().zip((0..self.channels.count()).cycle()) {
            *sum *= self.of_channel(channel);
        }
        sums
    }

    /// Brings an engine's readback back to the user's units.
    pub fn restore(&self, mut readback: Readback) -> Readback {
        if self.are_all_one() {
            return readback;
        }
        for (found, channel) in readback.found.iter_mut().zip((0..self.channels.count()).cycle()) {
            found.sum *= self.of_channel(channel);
            found.increment *= self.of_channel(channel);
        }
        for lists in [&mut readback.held, &mut readback.open, &mut readback.projected_sums] {
            for (channel, list) in lists.iter_mut().enumerate() {
                list.iter_mut().for_each(|value| *value *= self.of_channel(channel));
            }
        }
        readback
    }
}

/// Takes in how hard these rows can pull. A loss with a width needs one unit for all targets.
fn widen(sizes: &mut [f64], rows: &Feed<'_>) {
    let columns = sizes.len();
    for (column, size) in sizes.iter_mut().enumerate() {
        *size = size
            .max(rows.loss.largest_pull(largest(rows.targets[column..].iter().step_by(columns))));
    }
    if !rows.loss.is_squared() {
        sizes.fill(largest(sizes.iter()));
    }
}

fn largest<'a>(values: impl Iterator<Item = &'a f64>) -> f64 {
    // The bits of sizes are ordered as they are, and integers are compared much sooner.
    f64::from_bits(values.map(|value| value.abs().to_bits()).max().unwrap_or(0))
}

fn is_safe(size: f64) -> bool {
    size < f64::MIN_POSITIVE || SAFE_SIZES.contains(&size)
}
