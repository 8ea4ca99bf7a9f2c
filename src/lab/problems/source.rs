//! Built-in problems as streams of rows.

use std::{f64::consts::PI, str::FromStr};

use super::{
    population::{Population, positions},
    problem::Problem,
    settings::{ProblemSettings, refuse},
};
use crate::{Error, Result, lab::numerics::RandomStream};

/// A seeded stream of samples from a built-in problem.
///
/// It is written as any [`Problem`], or as `friedman`, with `samples` (default 10000) and `seed`
/// (default 0) among the settings. The same text gives the same rows on every platform, however
/// they are split into reads.
///
/// `friedman` has `dim` inputs (default 10), uniform in the unit cube, and the target
/// 10 sin(π x₁x₂) + 20 (x₃ − ½)² + 10 x₄ + 5 x₅ plus Gaussian `noise` (default 1). Inputs past the
/// fifth are irrelevant, and missing ones count as ½.
///
/// ```
/// let mut source: kernstream::lab::Source = "friedman,samples=1000,dim=8".parse()?;
/// let (mut inputs, mut targets) = (Vec::new(), Vec::new());
/// assert_eq!(source.read(600, &mut inputs, &mut targets), 600);
/// assert_eq!(source.read(600, &mut inputs, &mut targets), 400);
/// assert_eq!((inputs.len(), targets.len()), (8000, 1000));
/// # Ok::<(), kernstream::Error>(())
/// ```
#[derive(Debug)]
pub struct Source {
    kind: SourceKind,
    draws: RandomStream,
    samples: u64,
    unread: u64,
}

#[derive(Debug)]
enum SourceKind {
    Friedman { dim: usize, noise: f64 },
    Spectral { population: Box<Population>, features: Vec<f64> },
}

impl Source {
    /// The number of rows in the whole stream.
    pub fn samples(&self) -> u64 {
        self.samples
    }

    /// The number of inputs in a row.
    pub fn width(&self) -> usize {
        match &self.kind {
            SourceKind::Friedman { dim, .. } => *dim,
            SourceKind::Spectral { population, .. } => population.width(),
        }
    }

    /// The position of each input, if the rows are curves on a line.
    pub fn positions(&self) -> Option<Vec<f64>> {
        let SourceKind::Spectral { population, .. } = &self.kind else { return None };
        population.problem.grid().filter(|_| population.problem.dim == 1).map(positions)
    }

    /// The inputs' names, `x1`, `x2`, … or a curve's positions, and last the target's, `y`.
    pub fn columns(&self) -> Vec<String> {
        let mut names: Vec<_> = match self.positions() {
            Some(positions) => positions.iter().map(f64::to_string).collect(),
            None => (1..=self.width()).map(|i| format!("x{i}")).collect(),
        };
        names.push("y".into());
        names
    }

    /// Appends up to `rows` further rows, and returns how many: 0 once the stream has ended.
    pub fn read(&mut self, rows: usize, inputs: &mut Vec<f64>, targets: &mut Vec<f64>) -> usize {
        let rows = self.unread.min(rows as u64) as usize;
        let start = inputs.len();
        let width = self.width();
        inputs.resize(start + rows * width, 0.0);
        targets.extend(inputs[start..].chunks_exact_mut(width).map(|input| match &mut self.kind {
            SourceKind::Friedman { noise, .. } => {
                input.fill_with(|| self.draws.uniform());
                friedman(input) + *noise * self.draws.normal()
            }
            SourceKind::Spectral { population, features } => {
                population.draw(&mut self.draws, features, input)
            }
        }));
        self.unread -= rows as u64;
        rows
    }
}

fn friedman(input: &[f64]) -> f64 {
    let [a, b, c, d, e] = std::array::from_fn(|i| input.get(i).copied().unwrap_or(0.5));
    10.0 * libm::sin(PI * a * b) + 20.0 * (c - 0.5) * (c - 0.5) + 10.0 * d + 5.0 * e
}

impl FromStr for Source {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut settings = ProblemSettings::parse(text)?;
        let kind = match settings.name {
            "friedman" => SourceKind::Friedman {
                dim: settings.size("dim", 1, 65_536)?.unwrap_or(10),
                noise: settings.number("noise", 0.0..=1e6)?.unwrap_or(1.0),
            },
            name if Problem::NAMES.contains(&name) => {
                let population = Problem::read(&mut settings)?.finite_population()?;
                SourceKind::Spectral {
                    features: vec![0.0; population.dim()],
                    population: population.into(),
                }
            }
            name => {
                let names = Problem::NAMES.join(", ");
                return Err(refuse(format!("{name:?} is not built in; use friedman, {names}")));
            }
        };
        let samples = settings.count("samples", 1..=1_000_000_000_000_000)?.unwrap_or(10_000);
        let seed = settings.count("seed", 0..=u64::MAX)?.unwrap_or(0);
        settings.finish()?;
        Ok(Self { kind, draws: RandomStream::new(seed, 0), samples, unread: samples })
    }
}
