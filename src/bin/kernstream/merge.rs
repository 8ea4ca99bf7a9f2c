//! `kernstream merge`.

use std::path::PathBuf;

use kernstream::{count, output::FilesInUse, tune::Regressor};

use crate::{console::write_json, failure::Outcome, files, outputs, summary::Summary};

/// Average models that learned separate shards, each weighted by its samples
#[derive(clap::Args)]
#[command(after_help = "\
Shards that were fitted --like one model, or with the same --raw kernel, add up to one model.
Those that were tuned apart are kept side by side, and share the budget.

Example:
  kernstream fit a.csv --model a.model
  kernstream fit b.csv --like a.model --model b.model
  kernstream merge a.model b.model --model all.model --budget 2000")]
pub struct Args {
    /// The shards' models
    #[arg(value_name = "MODEL", required = true)]
    shards: Vec<PathBuf>,

    /// Save the average here
    #[arg(long, short = 'o', visible_alias = "output", value_name = "FILE")]
    model: PathBuf,

    /// Keep at most M support points, which makes the model approximate
    #[arg(long, value_name = "M", value_parser = count::positive::<usize>)]
    budget: Option<usize>,

    /// Print the result as one JSON object
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args) -> Outcome {
    // The average may replace one of its shards.
    let output = outputs::claim_model(&mut FilesInUse::of_inputs([]), &args.model)?;
    let loaded = args.shards.iter().map(|path| files::load_model(path));
    let (shards, schemas): (Vec<_>, Vec<_>) = loaded.collect::<Outcome<_>>()?;
    let merged = Regressor::merge(&shards, args.budget)?;
    output.replace(&merged.to_bytes()?)?;
    let summary = Summary::new(&merged, &schemas[0], &merged.score());
    files::stdout()
        .write(|out| if args.json { write_json(out, &summary) } else { summary.write(out) })
}
