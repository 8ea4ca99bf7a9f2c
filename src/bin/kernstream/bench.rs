//! `kernstream bench`.

use std::{
    io::{self, Write},
    path::{Path, PathBuf},
};

use kernstream::{
    Compute, Engine, Error,
    bench::{Bench, BenchCase, CardReport, Measurement, StudyMeasurement},
    count,
    output::FilesInUse,
};
use serde_json::json;

use crate::{
    console::write_json,
    engine::{EngineArgs, EngineChoice},
    failure::{Failure, Outcome, tell},
    outputs,
};

/// Cross-check, then time, each engine on points, curves and studies
#[derive(clap::Args)]
#[command(
    after_help = "Lists are comma-separated, and every combination runs. With --engine auto, \
both the cpu and the gpu engine run. Without --dim or --grid, a study runs too.

Examples:
  kernstream bench
  kernstream bench --engine gpu --samples 1e6 --dim 8 --kernel gaussian --json
  kernstream bench --sweep
  kernstream bench --report card.json"
)]
pub struct Args {
    /// Lengths of the stream [default: to suit each engine]
    #[arg(long, value_delimiter = ',', value_name = "LIST", value_parser = count::whole::<usize>)]
    samples: Vec<usize>,

    /// Dimensions of points [default: 3,8,20, unless --grid is given]
    #[arg(long, value_delimiter = ',', value_name = "LIST")]
    dim: Vec<usize>,

    /// Grid sizes of curves [default: 256, unless --dim is given]
    #[arg(long, value_delimiter = ',', value_name = "LIST")]
    grid: Vec<usize>,

    /// Kernels
    #[arg(long, value_delimiter = ',', value_name = "LIST", default_value = "gaussian,laplace")]
    kernel: Vec<String>,

    /// Numbers of schedules that share a pass
    #[arg(long, value_delimiter = ',', value_name = "LIST", default_value = "1")]
    lanes: Vec<usize>,

    /// The most support points [default: no limit]
    #[arg(long, value_name = "M")]
    budget: Option<usize>,

    /// The length scale, for inputs in the unit cube [default: their typical distance]
    #[arg(long, value_name = "L")]
    length_scale: Option<f64>,

    /// Search for the GPU's best shapes, on the first of the cases [default: d = 8]
    #[arg(long)]
    sweep: bool,

    /// Check, tune and time a GPU in under ten minutes, and write one file that you can send us
    #[arg(long, value_name = "FILE")]
    #[arg(conflicts_with_all = ["samples", "dim", "grid", "kernel", "lanes", "budget", "length_scale", "sweep", "json"])]
    report: Option<PathBuf>,

    /// Print one JSON object
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    engine: EngineArgs,
}

const HEADER: &str = "work    kernel   inputs   samples lanes  formula      seconds spread  samples/s    \
pairs/s ceiling  evaluate resolve update dispatches reads drains  one query  gap/tol  gpu";

pub fn run(args: &Args) -> Outcome {
    args.engine.start_threads()?;
    if args.sweep {
        return sweep(args);
    } else if let Some(path) = &args.report {
        return report(args, path);
    }
    let mut out = io::stdout().lock();
    let mut engines = Vec::new();
    let mut measurements = Vec::new();
    let mut studies = Vec::new();
    for compute in args.engines()? {
        let bench = Bench::new(compute)?;
        engines.push(bench.clone());
        if !args.json {
            writeln!(out, "{}\n{HEADER}", title(&bench))?;
        }
        for case in args.cases(bench.compute()) {
            let measurement = bench.measure(&case)?;
            if !args.json {
                writeln!(out, "{}", row(&measurement))?;
            }
            measurements.push(measurement);
        }
        if args.names_no_case() && bench.compute().engine() != Engine::Reference {
            let study = bench.measure_study()?;
            if !args.json {
                writeln!(out, "{}", study_row(&study))?;
            }
            studies.push(study);
        }
    }
    if args.json {
        writeln!(
            out,
            "{}",
            json!({ "version": kernstream::VERSION, "engines": engines, "cases": measurements, "studies": studies })
        )?;
    }
    let shares = measurements.iter().map(|it| it.share_of_tolerance);
    let shares = shares.chain(studies.iter().map(|it| it.share_of_tolerance));
    match shares.filter(|&share| share > 1.0).count() {
        0 => Ok(()),
        missed => Err(Failure::Run(format!("{missed} of the cases missed the tolerance"))),
    }
}

fn sweep(args: &Args) -> Outcome {
    let bench = Bench::new(args.engine.compute_with(EngineChoice::Gpu)?)?;
    let gpu = bench.compute().device().ok_or(Error::NoAdapter)?;
    let case = args.cases(bench.compute()).remove(0);
    tell(title(&bench));
    let mut trials = Vec::new();
    let best = bench.sweep(gpu, &case, None, |shapes, measurement| {
        tell(format_args!("{:8.4} s  {shapes}", measurement.seconds));
        trials.push(json!({ "shapes": shapes.to_string(), "measurement": measurement }));
    })?;
    let result = if args.json {
        json!({ "version": kernstream::VERSION, "engine": bench, "trials": trials, "best": best.to_string() })
            .to_string()
    } else {
        format!("--gpu-shapes {best}")
    };
    Ok(writeln!(io::stdout(), "{result}")?)
}

fn report(args: &Args, path: &Path) -> Outcome {
    outputs::check(&mut FilesInUse::of_inputs([]), "report", Some(path), outputs::REPORT)?;
    let compute = args.engine.compute_with(EngineChoice::Gpu)?;
    let report = CardReport::new(&compute, tell)?;
    let mut json = Vec::new();
    write_json(&mut json, &report)?;
    outputs::write(path, outputs::REPORT, &json)?;
    tell(format_args!("wrote {}, which holds none of your data and no path", path.display()));
    match report.problems() {
        [] => Ok(()),
        problems => Err(Failure::Run(problems.join("; "))),
    }
}

impl Args {
    fn engines(&self) -> Outcome<Vec<Compute>> {
        let (mut engines, gpu_unmeasured) = self.engine.compute()?.candidates()?;
        if let Some(why) = gpu_unmeasured {
            tell(format_args!("the gpu engine is not measured: {why}"));
        }
        engines.reverse();
        Ok(engines)
    }

    fn names_no_case(&self) -> bool {
        self.dim.is_empty() && self.grid.is_empty()
    }

    /// Never empty.
    fn cases(&self, compute: &Compute) -> Vec<BenchCase> {
        let (dims, grids): (&[_], &[_]) = match (&self.dim[..], &self.grid[..]) {
            ([], []) if self.sweep => (&[8], &[]),
            ([], []) => (&[3, 8, 20], &[256]),
            given => given,
        };
        let widths =
            dims.iter().map(|&dim| (false, dim)).chain(grids.iter().map(|&grid| (true, grid)));
        let sizes = if self.samples.is_empty() { usual_sizes(compute) } else { &self.samples };
        let mut cases = Vec::new();
        for (curves, width) in widths {
            for kernel in &self.kernel {
                for (&samples, &lanes) in
                    sizes.iter().flat_map(|n| self.lanes.iter().map(move |l| (n, l)))
                {
                    let kernel = kernel.clone();
                    let length_scale = self.length_scale;
                    let budget = self.budget;
                    cases.push(BenchCase {
                        curves,
                        kernel,
                        length_scale,
                        width,
                        samples,
                        lanes,
                        budget,
                    });
                }
            }
        }
        cases
    }
}

/// The largest first, since a sweep takes that.
fn usual_sizes(compute: &Compute) -> &'static [usize] {
    match compute.device() {
        Some(gpu) if !gpu.adapter().is_software => &[1_000_000, 100_000],
        None if compute.engine() == Engine::Cpu => &[100_000, 10_000],
        _ => &[5_000],
    }
}

fn title(bench: &Bench) -> String {
    let is_software = bench.compute().device().is_some_and(|gpu| gpu.adapter().is_software);
    let ceiling = bench.ceiling().map(|rate| format!("; ceiling {rate:.2e} multiply-adds/s"));
    let caveat = if is_software { "; an emulation, so these are not GPU figures" } else { "" };
    format!("# {}{}{caveat}", bench.compute(), ceiling.unwrap_or_default())
}

fn study_row(found: &StudyMeasurement) -> String {
    let StudyMeasurement { modes, replicates, samples, seconds, samples_per_second, .. } = found;
    format!(
        "study   {replicates} replicates of {samples} samples in {modes} modes: {seconds:.4} s, \
         {samples_per_second:.3e} samples/s, gap/tol {:.3}",
        found.share_of_tolerance
    )
}

fn row(found: &Measurement) -> String {
    let BenchCase { curves, kernel, width, samples, lanes, .. } = &found.case;
    let work = if *curves { "curves" } else { "points" };
    let ceiling =
        found.share_of_ceiling.map_or("-".into(), |share| format!("{:.0}%", 100.0 * share));
    let steps = found
        .step_seconds
        .map(|it| [it.evaluate, it.resolve, it.update].map(|s| format!("{s:.3}")));
    let [evaluate, resolve, update] = steps.unwrap_or_else(|| ["-"; 3].map(String::from));
    let gpu = match (found.gpu_path, &found.shapes) {
        (Some(path), Some(shapes)) => format!("{path} path, {shapes}"),
        _ => "-".into(),
    };
    format!(
        "{work}  {kernel:9}{width:6}{samples:10}{lanes:6}  {:11}{:9.4}{:6.0}%{:11.3e}{:11.3e}{ceiling:>8}\
         {evaluate:>10}{resolve:>8}{update:>7}{:11}{:6}{:7}{:8.1} µs{:9.3}  {gpu}",
        found.formula.unwrap_or("literal"),
        found.seconds,
        100.0 * (found.spread.most - found.spread.least) / found.seconds,
        found.samples_per_second,
        found.pairs_per_second,
        found.counts.dispatches,
        found.counts.readbacks,
        found.counts.drains,
        1e6 * found.query_seconds,
        found.share_of_tolerance,
    )
}
