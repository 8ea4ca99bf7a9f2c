//! The `kernstream` command. Each subcommand has a file of its own, and none holds any mathematics.

mod bench;
mod check;
mod checkpoint;
mod console;
mod devices;
mod engine;
mod failure;
mod files;
mod fit;
mod flags;
mod input;
mod inspect;
mod manual;
mod merge;
mod outputs;
mod predict;
mod rates;
mod settings;
mod signals;
mod simulate;
mod summary;

use std::{env, process::ExitCode};

use clap::{CommandFactory, Parser, Subcommand};

/// Exact online kernel regression on points and curves, on the GPU and the CPU.
#[derive(Parser)]
#[command(name = "kernstream", version, max_term_width = 100)]
#[command(after_help = "\
Examples:
  kernstream fit sim:friedman,samples=20000 --test sim:friedman,seed=1
  kernstream fit train.csv --target price --model price.model
  kernstream predict price.model new.csv --interval 0.9
  kernstream check train.csv --raw
  kernstream rates --plot rates.svg")]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Fit(Box<fit::Args>),
    Predict(Box<predict::Args>),
    Check(Box<check::Args>),
    Inspect(inspect::Args),
    Merge(merge::Args),
    Simulate(simulate::Args),
    Rates(Box<rates::Args>),
    Bench(bench::Args),
    Devices(devices::Args),
    Completions(manual::CompletionsArgs),
    Man(manual::ManArgs),
}

fn main() -> ExitCode {
    // With no desktop, Mesa's layer that looks for the display's GPU only prints errors.
    if cfg!(target_os = "linux") && env::var_os("XDG_RUNTIME_DIR").is_none() {
        // SAFETY: no other thread has started, so nothing else reads the environment.
        unsafe { env::set_var("NODEVICE_SELECT", "1") };
    }
    let result = match Cli::parse().command {
        Command::Fit(args) => fit::run(&args),
        Command::Predict(args) => predict::run(&args),
        Command::Check(args) => check::run(&args),
        Command::Inspect(args) => inspect::run(&args),
        Command::Merge(args) => merge::run(&args),
        Command::Simulate(args) => simulate::run(&args),
        Command::Rates(args) => rates::run(&args),
        Command::Bench(args) => bench::run(&args),
        Command::Devices(args) => devices::run(&args),
        Command::Completions(args) => manual::completions(&args, Cli::command()),
        Command::Man(args) => manual::man(&args, Cli::command()),
    };
    let status = result.map_or_else(failure::Failure::report, |()| ExitCode::SUCCESS);
    signals::die_of_any();
    status
}
