//! Finds the order of day, month and year that fits all of a column's dates.

use crate::{data::format::Place, schema::DateOrder};

/// The ways in which the dates seen so far can be read.
#[derive(Default)]
pub struct DateReadings {
    /// Each order that fits them all, with the sum of their seconds. Empty until a date fits one.
    fitting: Vec<(DateOrder, f64)>,
    /// For each pair of those, the first date that they read differently.
    doubts: Vec<([DateOrder; 2], Place, String)>,
}

impl DateReadings {
    /// Takes in a date, to be read in one of `orders`. One that fits none makes its row a bad one,
    /// and tells nothing.
    pub fn add(&mut self, text: &str, place: Place, orders: &[DateOrder]) {
        let mut fitting = self.fitting.clone();
        if fitting.is_empty() {
            fitting.extend(orders.iter().map(|&order| (order, 0.0)));
        }
        let read = |(order, sum): (DateOrder, f64)| Some((order, sum, order.read(text)?.1));
        let readings: Vec<_> = fitting.into_iter().filter_map(read).collect();
        if readings.is_empty() {
            return;
        }
        for (index, &(first, _, ours)) in readings.iter().enumerate() {
            for &(second, _, theirs) in &readings[index + 1..] {
                let pair = [first, second];
                if ours != theirs && self.doubts.iter().all(|doubt| doubt.0 != pair) {
                    self.doubts.push((pair, place, text.into()));
                }
            }
        }
        let fits = |order: &DateOrder| readings.iter().any(|reading| reading.0 == *order);
        self.doubts.retain(|(pair, ..)| pair.iter().all(fits));
        self.fitting =
            readings.iter().map(|&(order, sum, seconds)| (order, sum + seconds)).collect();
    }

    pub fn orders(&self) -> Vec<DateOrder> {
        self.fitting.iter().map(|&(order, _)| order).collect()
    }

    /// A date that still has two readings.
    pub fn doubt(&self) -> Option<(Place, &str)> {
        self.doubts.first().map(|(_, place, text)| (*place, text.as_str()))
    }

    pub fn sum(&self) -> f64 {
        self.fitting.first().map_or(0.0, |&(_, sum)| sum)
    }
}
