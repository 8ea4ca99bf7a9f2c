"""Holds the errors and intervals that a default fit reports against the truth, on simulated data.

    python benches/honesty.py [--command target/release/kernstream] [--samples 20] [--kinds a,b]

For each kind of data it prints the mean reported RMSE, the mean RMSE on new rows, and how often
90% intervals hold their targets. It needs pandas.
"""

import argparse
import io
import json
import subprocess
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.random import Generator


class Outcome(NamedTuple):
    reported: float
    true: float
    coverage: float


@dataclass(frozen=True)
class Command:
    path: str
    folder: Path

    def run(self, *words: object, table: pd.DataFrame | None = None) -> tuple[str, str]:
        text = "" if table is None else table.to_csv(index=False)
        line = [self.path, *map(str, words), "--threads", "1", "--engine", "cpu"]
        done = subprocess.run(line, input=text, capture_output=True, text=True, check=True)
        return done.stdout, done.stderr

    def fit_and_test(self, train: pd.DataFrame, test: pd.DataFrame, *flags: str) -> Outcome:
        data, model = self.folder / "train.csv", self.folder / "model"
        train.to_csv(data, index=False)
        report = json.loads(self.run("fit", data, "--model", model, "--json", *flags)[0])
        answers = self.run("predict", model, "-", "--interval", 0.9, table=test)[0]
        return judged(report["held_out_rmse"], pd.read_csv(io.StringIO(answers)), test["y"])


def judged(reported: float, answers: pd.DataFrame, targets: Any) -> Outcome:
    y = np.asarray(targets)
    error = np.sqrt(np.mean((y - answers["prediction"]) ** 2))
    return Outcome(reported, error, np.mean((answers["lower"] <= y) & (y <= answers["upper"])))


def friedman(rng: Generator, rows: int) -> pd.DataFrame:
    a, b, c, d, e = inputs = rng.uniform(size=(5, rows))
    y = 10 * np.sin(np.pi * a * b) + 20 * (c - 0.5) ** 2 + 10 * d + 5 * e + rng.normal(size=rows)
    return pd.DataFrame(inputs.T, columns=list("abcde")).assign(y=y)


def wandering(rng: Generator, rows: int, memory: float) -> Any:
    """An autoregression of order 1, with steps of size 1."""
    level = rng.normal(size=rows)
    for row in range(1, rows):
        level[row] += memory * level[row - 1]
    return level


def few_rows(command: Command, rng: Generator) -> Outcome:
    return command.fit_and_test(friedman(rng, 35), friedman(rng, 500))


def few_curves(command: Command, rng: Generator) -> Outcome:
    grid, scores = np.linspace(0, 1, 80), rng.normal(size=(535, 10))
    modes = np.array([np.cos(np.pi * k * grid) / (1 + k) ** 1.5 for k in range(10)])
    curves = 10 * scores @ modes + rng.normal(0, 0.5, (535, 80))
    y = scores[:, 0] - 0.6 * scores[:, 2] + rng.normal(size=535)
    table = pd.DataFrame(curves, columns=grid.round(4)).assign(y=y)
    return command.fit_and_test(table[:35], table[35:], "--curves")


def groups(command: Command, rng: Generator) -> Outcome:
    def visits(patients: range) -> pd.DataFrame:
        patient = np.repeat(patients, 8)
        age, effect = np.repeat(rng.normal(size=(2, len(patients))), 8, axis=1)
        dose = rng.uniform(size=len(patient))
        y = 2 * age + 4 * dose + 2 * effect + rng.normal(0, 0.5, len(patient))
        return pd.DataFrame({"patient": patient, "age": age, "dose": dose, "y": y})

    return command.fit_and_test(visits(range(60)), visits(range(60, 260)), "--group", "patient")


def dated_trend(command: Command, rng: Generator) -> Outcome:
    dates, day = pd.date_range("2020-01-01", periods=1275), np.arange(1275)
    cycles = 10 * np.sin(2 * np.pi * day / 365.25) + 6 * (dates.day_of_week >= 5)
    y = 0.08 * day + cycles + 1.5 * wandering(rng, 1275, 0.95) + rng.normal(size=1275)
    table = pd.DataFrame({"date": dates, "y": y})
    return command.fit_and_test(table[:1095], table[1095:])


def late_labels(command: Command, rng: Generator) -> Outcome:
    """Each row comes bare, and with its target 10 to 30 rows later."""
    rows, x = np.arange(2500), rng.normal(size=2500)
    y = 2 * x + wandering(rng, 2500, 0.98) + rng.normal(0, 0.3, 2500)
    table = pd.DataFrame({"id": rows, "t": rows, "x": x, "y": y})
    bare = table.assign(y=np.nan).set_index(rows + 0.0)
    events = pd.concat([bare, table.set_index(rows + rng.integers(10, 31, 2500) + 0.5)])
    events = events.sort_index(kind="stable")
    flags = ["--budget", 256, "--warm-up", 500, "--id", "id", "--interval", 0.9, "--json"]
    out, said = command.run("fit", "-", "--answers", "-", *flags, table=events)
    answers = pd.read_csv(io.StringIO(out))[events["y"].isna().to_numpy()]
    report = json.loads(said.splitlines()[-1])
    return judged(report["rmse_after_warm_up"], answers[500:], y[500:])


def missing_input(command: Command, rng: Generator) -> Outcome:
    """The training rows have an input that all new rows lack. Its worth adds to the error."""
    outcome = command.fit_and_test(friedman(rng, 600), friedman(rng, 500).assign(d=np.nan))
    line = [command.path, "inspect", str(command.folder / "model"), "--json"]
    columns = json.loads(subprocess.check_output(line))["columns"]
    return outcome._replace(reported=outcome.reported + columns[3]["worth"])


def usual_gaps(command: Command, rng: Generator) -> Outcome:
    """One input is missing from a fifth of all rows."""
    table = friedman(rng, 1600)
    table["d"] = table["d"].mask(rng.uniform(size=1600) < 0.2)
    return command.fit_and_test(table[:600], table[600:])


KINDS: dict[str, Callable[[Command, Generator], Outcome]] = {
    kind.__name__: kind
    for kind in (few_rows, few_curves, groups, dated_trend, late_labels, missing_input, usual_gaps)
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--command", default="target/release/kernstream")
    parser.add_argument("--samples", type=int, default=20, help="the data sets of each kind")
    parser.add_argument("--kinds", default=",".join(KINDS), help="names, separated by commas")
    arguments = parser.parse_args()
    print("| data | reported RMSE | true RMSE | 90% intervals cover |\n|---|---|---|---|")
    for name in arguments.kinds.split(","):
        with tempfile.TemporaryDirectory() as folder:
            command = Command(arguments.command, Path(folder))
            seeds = range(arguments.samples)
            outcomes = [KINDS[name](command, np.random.default_rng(seed)) for seed in seeds]
        reported, true, coverage = np.mean(outcomes, axis=0)
        print(f"| {name} | {reported:.3g} | {true:.3g} | {coverage:.1%} |", flush=True)


if __name__ == "__main__":
    main()
