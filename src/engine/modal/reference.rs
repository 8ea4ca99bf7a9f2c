//! An ensemble's recursion as the papers write it, on the function itself and a sample at a time.

use super::{Counter, Ensemble, Move};
use crate::space::dot;

impl Ensemble {
    /// The state that the engines should reach from the function 0. `moves` is by lane, then step.
    pub fn literal_state(&self, moves: &[Move]) -> Vec<f64> {
        let mut state = Vec::new();
        for replicate in self.replicates.clone() {
            for moves in moves.chunks(moves.len() / self.lanes) {
                for function in self.literal_run(Counter { seed: self.seed, replicate }, moves) {
                    state.extend(
                        function
                            .iter()
                            .zip(&self.distribution.target)
                            .map(|(f, target)| f - target),
                    );
                }
            }
        }
        state
    }

    /// The last iterate, and the average.
    fn literal_run(&self, counter: Counter, moves: &[Move]) -> [Vec<f64>; 2] {
        let distribution = &self.distribution;
        let [mut f, mut mean, mut features] =
            [(); 3].map(|()| vec![0.0; distribution.target.len()]);
        for (time, &Move { step, reg, share, course }) in (0..).zip(moves) {
            let index = counter.visit(self.visits, time);
            let words = counter.blocks([0], [index]);
            distribution.features(counter, index, [words[2][0], words[3][0]], &mut features);
            let drift =
                distribution.drift.as_ref().map_or(0.0, |drift| course * dot(&features, drift));
            let y = dot(&features, &distribution.target) + drift + distribution.noises(&words)[0];

            let residual = y - dot(&features, &f);
            for ((f, mean), z) in f.iter_mut().zip(&mut mean).zip(&features) {
                *f = (1.0 - step * reg) * *f + step * residual * z;
                if self.averages {
                    *mean += share * (*f - *mean);
                }
            }
        }
        [f, mean]
    }
}
