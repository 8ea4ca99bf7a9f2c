//! Online functional linear regression: recovers β from curves X and y = ∫ βX + noise.

use std::f64::consts::PI;

use kernstream::{Grid, Kernel, Learner, Result, Schedule, Space};
use rand::{RngExt, SeedableRng, rngs::ChaCha8Rng};

fn true_slope(s: f64) -> f64 {
    (2.0 * PI * s).sin()
}

fn main() -> Result<()> {
    let positions: Vec<f64> = (0..=100).map(|i| f64::from(i) / 100.0).collect();
    let grid = Grid::trapezoid(&positions)?;

    let mut rng = ChaCha8Rng::seed_from_u64(0);
    let mut curves = Vec::new();
    let mut targets = Vec::new();
    for _ in 0..20_000 {
        let scores: [f64; 8] = std::array::from_fn(|_| rng.random_range(-1.0..1.0));
        let mut integral = 0.0;
        for (&s, weight) in positions.iter().zip(grid.weights()) {
            let value: f64 =
                (0..).zip(scores).map(|(j, score)| score * (f64::from(j) * PI * s).cos()).sum();
            integral += weight * true_slope(s) * value;
            curves.push(value);
        }
        targets.push(integral + rng.random_range(-0.1..0.1));
    }

    let space = Space::curves(Kernel::matern32(0.2)?, grid)?;
    let schedule = Schedule { step_decay: 0.25, ..Schedule::constant(space.stable_step(&curves)?) };
    let mut learner = Learner::builder(space).schedule(schedule).build()?;
    learner.learn(&curves, &targets)?;

    // β is a function, so it has values between the points of the grid too.
    let between = [0.125, 0.255, 0.505, 0.755];
    for (s, slope) in between.into_iter().zip(learner.model()?.slope_at(&between)?) {
        println!("β({s}) = {slope:6.3}, and the truth is {:6.3}", true_slope(s));
    }
    Ok(())
}
