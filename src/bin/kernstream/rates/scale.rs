//! The flags that say at what scale to measure. Each one that is given replaces a study's own.

use kernstream::{
    count,
    lab::{Generator, Study},
};

#[derive(clap::Args)]
pub struct ScaleArgs {
    /// The longest stream to simulate; errors are measured at four sizes a decade [default: 1e4]
    #[arg(long, value_name = "N", value_parser = count::whole::<u64>)]
    samples: Option<u64>,

    /// Measure at these increasing sizes instead
    #[arg(long, value_name = "N", value_parser = count::whole::<u64>, value_delimiter = ',', conflicts_with = "samples")]
    sizes: Vec<u64>,

    /// The number of independent streams; 0 gives exact results only [default: 64]
    #[arg(long, value_name = "N", value_parser = count::whole::<u64>)]
    replicates: Option<u64>,

    /// The seed of the streams [default: 0]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,

    /// counter, with which each engine draws its own samples, or chacha, for the rows of `simulate` [default: counter]
    #[arg(long, value_name = "NAME")]
    generator: Option<Generator>,

    /// Also give the error during each run and, with --passes, the training error and the best time to stop
    #[arg(long)]
    along: bool,

    /// Continue the exact curves to this size [default: 1e6]
    #[arg(long, value_name = "N", value_parser = count::whole::<u64>)]
    exact_samples: Option<u64>,

    /// The probability with which the bounds of Theorems B and C may fail [default: 0.05]
    #[arg(long)]
    delta: Option<f64>,

    /// Keep a point problem's closed-form kernel past 50,000 samples, at quadratic cost
    #[arg(long)]
    closed_form: bool,
}

impl ScaleArgs {
    pub fn apply(&self, mut study: Study) -> Study {
        if let Some(samples) = self.samples {
            study = study.up_to(samples);
        }
        if !self.sizes.is_empty() {
            study.sizes.clone_from(&self.sizes);
        }
        study.replicates = self.replicates.unwrap_or(study.replicates);
        study.seed = self.seed.unwrap_or(study.seed);
        study.generator = self.generator.unwrap_or(study.generator);
        study.exact_samples = self.exact_samples.unwrap_or(study.exact_samples);
        study.delta = self.delta.unwrap_or(study.delta);
        study.along |= self.along;
        if self.closed_form {
            study.closed_form_samples = u64::MAX;
        }
        study
    }
}
