//! Online kernel regression on points, along the regularization path of Theorem C.

use kernstream::{Kernel, Learner, Preset, Result, Space};
use rand::{RngExt, SeedableRng, rngs::ChaCha8Rng};

fn truth(x: &[f64]) -> f64 {
    (6.0 * x[0]).sin() * x[1]
}

fn main() -> Result<()> {
    let schedule = "C,r=1,a=8".parse::<Preset>()?.schedule(1.0, None)?;
    let space = Space::points(Kernel::gaussian(0.25)?, 2)?;
    let mut learner = Learner::builder(space).schedule(schedule).build()?;

    let mut rng = ChaCha8Rng::seed_from_u64(0);
    for _ in 0..5 {
        let inputs: Vec<f64> = (0..2 * 10_000).map(|_| rng.random()).collect();
        let targets: Vec<f64> =
            inputs.chunks(2).map(|x| truth(x) + rng.random_range(-0.1..0.1)).collect();

        // Each prediction was made before its sample was learned, so this is a test error.
        let predictions = learner.learn(&inputs, &targets)?;
        let squares: f64 = predictions.iter().zip(&targets).map(|(p, y)| (p - y).powi(2)).sum();
        println!("{:6} samples: RMSE {:.4}", learner.samples(), (squares / 10_000.0).sqrt());
    }

    let model = learner.model()?;
    let x = [0.3, 0.8];
    println!("f({x:?}) = {:.3}, and the truth is {:.3}", model.predict(&x)?[0], truth(&x));
    println!("RKHS norm {:.3}", model.norm()?[0]);
    Ok(())
}
