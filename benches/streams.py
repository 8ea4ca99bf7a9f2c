"""Measures the default fit on streams, with no flags but a budget of 1,024, on one thread.

FOLDER holds NAME.csv or NAME.csv.gz: rows in the order of time, under a header, with the target
last and perhaps a column of dates called `time`. Rows from the 4,001st on are scored.

    python benches/streams.py ahead FOLDER [--peers]     one row ahead, intervals and saved models
    python benches/streams.py delayed FILE [--delay 48]  against LightGBM, refitted every week
    python benches/streams.py steady [--old COMMAND]     with a time column, and against a release
    python benches/streams.py rows                       learn_one and predict_one against river

It needs pandas, and for the peers river, LightGBM and the kernstream package.
"""

import argparse
import importlib
import io
import json
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

WARM_UP = 4000
SAVED_MODELS = 100
FLAGS = ["--budget", "1024", "--engine", "cpu", "--threads", "1"]


def run(command: str, *words: object, text: str = "") -> str:
    line = [command, *map(str, words)]
    return subprocess.run(line, input=text, capture_output=True, text=True, check=True).stdout


def answers(command: str, table: pd.DataFrame, *flags: object) -> pd.DataFrame:
    text = run(command, "fit", "-", *FLAGS, "--answers", "-", *flags, text=as_csv(table))
    return pd.read_csv(io.StringIO(text))


def as_csv(table: pd.DataFrame) -> str:
    return str(table.to_csv(index=False))


def rmse(errors: Any) -> float:
    return float(np.sqrt(np.mean(np.square(errors))))


def for_peers(table: pd.DataFrame) -> pd.DataFrame:
    """The inputs, with the time as days and its cycles, and text one-hot."""
    inputs = table.iloc[:, :-1]
    if "time" in inputs:
        times = pd.to_datetime(inputs["time"])
        days = (times - times[0]).dt.total_seconds() / 86_400
        hour = times.dt.hour + times.dt.minute / 60
        day, date = times.dt.day_of_week, times.dt.day_of_year
        inputs = inputs.assign(time=days, hour=hour, day=day, date=date)
    return pd.get_dummies(inputs).astype(float)


def progressive(model: Any, rows: Iterable[dict[str, float]], targets: Iterable[float]) -> Any:
    errors = []
    for row, target in zip(rows, targets, strict=True):
        errors.append(target - (model.predict_one(row) or 0.0))
        model.learn_one(row, target)
    return np.array(errors)


def river_models() -> dict[str, Any]:
    river = importlib.import_module("river.api")
    linear, window = river.linear_model.LinearRegression, river.neighbors.LazySearch(200)
    models = {
        "forest": river.forest.ARFRegressor(seed=0),
        "neighbours": river.neighbors.KNNRegressor(engine=window),
        "linear": linear(optimizer=river.optim.SGD(0.003), intercept_lr=0.1),
    }
    return {name: river.preprocessing.StandardScaler() | model for name, model in models.items()}


def saved_errors(command: str, table: pd.DataFrame, cuts: list[int]) -> Any:
    """The error of the model that was saved just before each of these rows."""
    errors = []
    with tempfile.TemporaryDirectory() as folder:
        model = Path(folder) / "model"
        for first, cut in zip([0, *cuts], cuts, strict=False):
            start = ["--from", model, *FLAGS[2:]] if first else FLAGS
            run(command, "fit", "-", *start, "--model", model, text=as_csv(table[first:cut]))
            text = run(command, "predict", model, "-", text=as_csv(table[cut : cut + 1]))
            errors.append(table.iloc[cut, -1] - float(text.split()[1]))
    return np.array(errors)


def ahead(args: argparse.Namespace) -> None:
    ratios = []
    for path in sorted(args.data.glob("*.csv*")):
        table = pd.read_csv(path)
        y, ours = table.iloc[:, -1], answers(args.command, table, "--interval", 0.9)
        errors = (y - ours.prediction).to_numpy()
        peers = {"last target": rmse(y.diff()[WARM_UP:])}
        for name, model in (river_models() if args.peers else {}).items():
            peers[name] = rmse(progressive(model, for_peers(table).to_dict("records"), y)[WARM_UP:])
        ratios.append(rmse(errors[WARM_UP:]) / min(peers.values()))
        covered = y.between(ours.lower, ours.upper).to_numpy()[WARM_UP:]
        quarters = " ".join(f"{part.mean():.1%}" for part in np.array_split(covered, 4))
        # A dated pipe that ends within its warm-up would be learned anew, as a file.
        cuts = np.linspace(WARM_UP + 1, len(y) - 1, SAVED_MODELS).astype(int).tolist()
        saved = rmse(saved_errors(args.command, table, cuts)) / rmse(errors[cuts])
        others = ", ".join(f"{name} {error:.4g}" for name, error in peers.items())
        print(f"{path.name}: {rmse(errors[WARM_UP:]):.4g} ({others})")
        print(f"  90% intervals cover {covered.mean():.1%}, by quarter {quarters}")
        print(f"  saved models have {saved:.4f} of the answers' error", flush=True)
    print(f"geometric mean of ours over the best peer: {statistics.geometric_mean(ratios):.3f}")


def delayed(args: argparse.Namespace) -> None:
    table = pd.read_csv(args.data)
    y, inputs, week = table.iloc[:, -1], for_peers(table), 7 * args.delay
    ours, theirs = answers(args.command, table, "--delay", args.delay, "--interval", 0.9), []
    for first in range(WARM_UP, len(y), week):
        model = importlib.import_module("lightgbm").LGBMRegressor(n_jobs=1, verbose=-1)
        model.fit(inputs[: first - args.delay], y[: first - args.delay])
        theirs.extend(model.predict(inputs[first : first + week]))
    covered = y.between(ours.lower, ours.upper)[WARM_UP:].mean()
    print(
        f"ours {rmse((y - ours.prediction)[WARM_UP:]):.4g}, with intervals that cover {covered:.1%}"
    )
    print(f"LightGBM {rmse(y[WARM_UP:] - theirs):.4g}")


def steady(args: argparse.Namespace) -> None:
    problem, test = "friedman,dim=8,samples=1000000", "sim:friedman,dim=8,samples=100000,seed=1"
    text = run(args.command, "simulate", problem)
    lines = text.splitlines()
    timed = "".join(f"{t or 'time'},{line}\n" for t, line in enumerate(lines))
    for name, rows in {"without the time": text, "with it": timed}.items():
        report = json.loads(run(args.command, "fit", "-", *FLAGS, "--json", text=rows))
        print(f"{name}: answers {report['rmse_after_warm_up']:.4f}, in {report['seconds']:.2f} s")
    for command in [args.command, args.old] * 3 if args.old else []:
        report = json.loads(run(command, "fit", "-", *FLAGS, "--json", "--test", test, text=text))
        print(f"{command}: test {report['test_rmse']:.4f}, in {report['seconds']:.2f} s")


def rows(_: argparse.Namespace) -> None:
    kernstream, lab = map(importlib.import_module, ("kernstream", "kernstream.lab"))
    for count in (1000, 10_000):
        inputs, y, _grid = lab.simulate(f"friedman,dim=8,samples={count}")
        records = [{f"x{k}": value for k, value in enumerate(row)} for row in inputs.tolist()]
        ours = kernstream.OnlineKernelRegressor(budget=1024, engine="cpu", threads=1)
        for name, model in {"ours": ours, "forest": river_models()["forest"][1]}.items():
            start = time.perf_counter()
            errors = progressive(model, records, y.tolist())
            each = 1e6 * (time.perf_counter() - start) / count
            print(f"{count} rows, {name}: {each:.0f} µs a row, RMSE {rmse(errors):.3f}")


def main() -> None:
    tasks = {task.__name__: task for task in (ahead, delayed, steady, rows)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("task", choices=tasks)
    parser.add_argument("data", type=Path, nargs="?", default=Path())
    parser.add_argument("--command", default="kernstream")
    parser.add_argument("--old", help="another build of the command")
    parser.add_argument("--peers", action="store_true", help="also run river's models")
    parser.add_argument("--delay", type=int, default=48, help="the rows in a day")
    args = parser.parse_args()
    tasks[args.task](args)


if __name__ == "__main__":
    main()
