"""Measures the default fit against its peers, on a folder of NAME.train.csv and NAME.test.csv.

Each file has a header, with the target last, and may be gzipped and hold text, dates and gaps. A
set whose inputs are all headed by numbers is taken to be curves on that grid. Everything runs on
one thread. Flags after `--` go to `kernstream fit`.

    python benches/accuracy.py FOLDER [--sets a,b] [--peers catboost,lightgbm] [-- --epochs 1]
    python benches/accuracy.py FOLDER --quantile 0.9 --peers lightgbm
    python benches/accuracy.py FOLDER --spoil 0.01 --no-peers

It needs pandas and scikit-learn, and the packages of the peers that are asked for.
"""

import argparse
import importlib
import io
import itertools
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.kernel_ridge import KernelRidge
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

Array = NDArray[np.float64]

SEARCH_ROWS = 3_000
FIT_ROWS = 10_000
WIDTHS = (0.03, 0.1, 0.3, 1.0, 3.0, 10.0)
RIDGES = (1e-6, 1e-3, 0.03, 1.0)


@dataclass(frozen=True)
class Task:
    """A set as the peers take it, with dates as days and text as categories, and its files."""

    paths: tuple[Path, Path]
    inputs: pd.DataFrame
    targets: Array
    #: The training rows, which come before the test rows.
    rows: int
    quantile: float | None

    @classmethod
    def read(cls, train: Path, quantile: float | None) -> "Task":
        paths = (train, train.with_name(train.name.replace(".train.", ".test.")))
        parts = [pd.read_csv(path) for path in paths]
        table = pd.concat(parts, ignore_index=True)
        inputs = pd.DataFrame({name: for_peers(table[name]) for name in table.columns[:-1]})
        return cls(paths, inputs, table.iloc[:, -1].to_numpy(np.float64), len(parts[0]), quantile)

    def spoiled(self, share: float, folder: Path) -> "Task":
        """The same, with this share of the training targets multiplied by 100."""
        targets, path = self.targets.copy(), folder / "spoiled.csv"
        rows = np.random.default_rng(0).choice(self.rows, round(share * self.rows), replace=False)
        targets[rows] *= 100
        table = pd.read_csv(self.paths[0], dtype=str, keep_default_na=False)
        table.assign(**{table.columns[-1]: targets[: self.rows]}).to_csv(path, index=False)
        return replace(self, paths=(path, self.paths[1]), targets=targets)

    @property
    def is_curves(self) -> bool:
        return all(name.lstrip("-").replace(".", "", 1).isdigit() for name in self.inputs)

    def error(self, predictions: Array) -> float:
        """The test RMSE or, for a quantile, the mean pinball loss."""
        residuals = self.targets[self.rows :] - predictions
        if self.quantile is None:
            return float(np.sqrt(np.mean(residuals**2)))
        return float(np.mean(residuals * (self.quantile - (residuals < 0))))

    def predicted_by(self, model: Any, inputs: Any) -> Array:
        model.fit(inputs[: self.rows], self.targets[: self.rows])
        return np.asarray(model.predict(inputs[self.rows :]), dtype=np.float64)


class Result(NamedTuple):
    error: float
    seconds: float


def for_peers(column: pd.Series) -> pd.Series:
    if column.dtype.kind in "ifb":
        return column
    try:
        times = pd.to_datetime(column, format="ISO8601", utc=True)
    except ValueError:
        return column.fillna("").astype(str).astype("category")
    return (times - pd.Timestamp("1970-01-01", tz="UTC").as_unit("s")).dt.total_seconds() / 86_400


def kernstream(command: Path, task: Task, flags: Sequence[str], folder: Path) -> tuple[Result, str]:
    """Also tells how often the 90% intervals cover: in all, and by fifths of the predictions."""
    model = folder / "model"
    fit = [command, "fit", task.paths[0], "--model", model, "--engine", "cpu", "--threads", "1"]
    fit += [*flags, *(["--curves"] if task.is_curves else [])]
    fit += [] if task.quantile is None else ["--loss", f"quantile={task.quantile}"]
    with subprocess.Popen(fit, stdout=subprocess.DEVNULL) as process:
        # Unlike `wait`, this also gives the child's own CPU time.
        _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        sys.exit(f"kernstream could not fit {task.paths[0]}")
    answers = subprocess.check_output(
        [command, "predict", model, task.paths[1], "--interval", "0.9"]
    )
    predictions, lower, upper = np.loadtxt(io.BytesIO(answers), delimiter=",", skiprows=1).T
    covers = (lower <= task.targets[task.rows :]) & (task.targets[task.rows :] <= upper)
    fifths = [part.mean() for part in np.array_split(covers[np.argsort(predictions)], 5)]
    coverage = f"{covers.mean():.1%} ({min(fifths):.1%} to {max(fifths):.1%})"
    return Result(task.error(predictions), usage.ru_utime + usage.ru_stime), coverage


def catboost(task: Task) -> Array:
    model = importlib.import_module("catboost").CatBoostRegressor(
        loss_function="RMSE" if task.quantile is None else f"Quantile:alpha={task.quantile}",
        cat_features=list(task.inputs.select_dtypes("category")),
        thread_count=1,
        verbose=0,
        allow_writing_files=False,
    )
    return task.predicted_by(model, task.inputs)


def lightgbm(task: Task) -> Array:
    loss = {} if task.quantile is None else {"objective": "quantile", "alpha": task.quantile}
    model = importlib.import_module("lightgbm").LGBMRegressor(n_jobs=1, verbose=-1, **loss)
    return task.predicted_by(model, task.inputs)


def boosting(task: Task) -> Array:
    """Scikit-learn's, with up to 2,000 small steps."""
    model = HistGradientBoostingRegressor(
        learning_rate=0.05, max_iter=2_000, early_stopping=True, n_iter_no_change=50, random_state=0
    )
    return task.predicted_by(model, as_numbers(task))


def kernel_ridge(task: Task) -> Array:
    """Tries 24 Gaussian settings on 3,000 rows, and fits the best on 10,000."""
    numbers, mean = as_numbers(task), task.targets[: task.rows].mean()
    inputs = np.nan_to_num(StandardScaler().fit(numbers[: task.rows]).transform(numbers))
    learned = min(SEARCH_ROWS, task.rows * 3 // 4)
    held_out = slice(learned, learned + learned // 3)

    def predicted(setting: tuple[float, float], rows: int, new: slice) -> Array:
        model = KernelRidge(kernel="rbf", gamma=setting[0] / inputs.shape[1], alpha=setting[1])
        model.fit(inputs[:rows], task.targets[:rows] - mean)
        return np.asarray(mean + model.predict(inputs[new]), dtype=np.float64)

    def error(setting: tuple[float, float]) -> float:
        return float(np.sum((predicted(setting, learned, held_out) - task.targets[held_out]) ** 2))

    best = min(itertools.product(WIDTHS, RIDGES), key=error)
    return predicted(best, min(FIT_ROWS, task.rows), slice(task.rows, None))


def as_numbers(task: Task) -> Array:
    """Text is left out if it has over 256 levels, and otherwise gives an input for each."""
    text = task.inputs.select_dtypes("category")
    inputs = task.inputs.drop(columns=[name for name in text if text[name].nunique() > 256])
    return np.asarray(pd.get_dummies(inputs), dtype=np.float64)


PEERS: dict[str, Callable[[Task], Array]] = {
    peer.__name__: peer for peer in (catboost, lightgbm, boosting, kernel_ridge)
}


def measured(peer: str, task: Task) -> Result:
    with threadpool_limits(1):
        started = time.process_time()
        predictions = PEERS[peer](task)
        return Result(task.error(predictions), time.process_time() - started)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--command", type=Path, default=Path("target/release/kernstream"))
    parser.add_argument("--sets", help="names, separated by commas (default: all in the folder)")
    parser.add_argument("--peers", default="catboost,lightgbm", help=f"any of {', '.join(PEERS)}")
    parser.add_argument("--no-peers", action="store_true", help="measure kernstream alone")
    parser.add_argument("--quantile", type=float, help="predict this quantile, not the mean")
    parser.add_argument("--spoil", type=float, help="the share of targets to multiply by 100")
    split = sys.argv.index("--") if "--" in sys.argv else len(sys.argv)
    arguments, flags = parser.parse_args(sys.argv[1:split]), sys.argv[split + 1 :]

    found = {path.name.split(".")[0]: path for path in arguments.folder.glob("*.train.csv*")}
    names = arguments.sets.split(",") if arguments.sets else sorted(found)
    peers = [] if arguments.no_peers else arguments.peers.split(",")
    if not names or not set(names) <= set(found):
        parser.error(f"{arguments.folder} lacks a NAME.train.csv")
    if not set(peers) <= set(PEERS):
        parser.error(f"the peers are {', '.join(PEERS)}")

    heading = ["set", "rows × columns", "kernstream", *peers, "CPU s", "90% covers (by fifths)"]
    print("|", " | ".join(heading), "|\n" + "|---" * len(heading) + "|")
    table = []
    for name in names:
        with tempfile.TemporaryDirectory() as folder:
            task = Task.read(found[name], arguments.quantile)
            task = task.spoiled(arguments.spoil, Path(folder)) if arguments.spoil else task
            ours, coverage = kernstream(arguments.command, task, flags, Path(folder))
        table.append(results := [ours, *(measured(peer, task) for peer in peers)])
        row = [name, f"{task.rows:,} × {task.inputs.shape[1]}"]
        row += [f"{result.error:.5g}" for result in results]
        row += [" : ".join(f"{result.seconds:.1f}" for result in results), coverage]
        print("|", " | ".join(row), "|", flush=True)
    for place, peer in enumerate(peers, 1):
        ratios = [row[0].error / row[place].error for row in table]
        ours_in_all, theirs = (sum(row[it].seconds for row in table) for it in (0, place))
        print(
            f"\nOur error over {peer}'s: geometric mean {statistics.geometric_mean(ratios):.3f},"
            f" worst {max(ratios):.3f}. CPU s: {ours_in_all:.0f} : {theirs:.0f}."
        )


if __name__ == "__main__":
    main()
