"""Measures the default fit against scikit-learn, on a folder of NAME.train.csv and NAME.test.csv.

Each file has a header and numeric columns, with the target last. A set whose inputs are all headed
by numbers is taken to be curves on that grid. Flags after `--` go to `kernstream fit`.

    python benches/accuracy.py FOLDER [--sets a,b] [--no-peers] [-- --epochs 1]
"""

import argparse
import io
import itertools
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.kernel_ridge import KernelRidge
from sklearn.preprocessing import StandardScaler

Array = NDArray[np.float64]

SEARCH_ROWS = 3_000
FIT_ROWS = 10_000
WIDTHS = (0.03, 0.1, 0.3, 1.0, 3.0, 10.0)
RIDGES = (1e-6, 1e-3, 0.03, 1.0)


@dataclass(frozen=True)
class Table:
    path: Path
    inputs: Array
    targets: Array
    is_curves: bool

    @classmethod
    def read(cls, path: Path) -> "Table":
        with path.open() as file:
            names = file.readline().split(",")[:-1]
            values = np.loadtxt(file, delimiter=",", ndmin=2)
        is_curves = all(name.lstrip("-").replace(".", "", 1).isdigit() for name in names)
        return cls(path, values[:, :-1], values[:, -1], is_curves)


def rmse(predictions: Array, targets: Array) -> float:
    return float(np.sqrt(np.mean((predictions - targets) ** 2)))


def kernstream(command: Path, train: Table, test: Table, flags: Sequence[str]) -> dict[str, str]:
    """The command's test error, the coverage of its 90% intervals, and what its fit cost."""
    with tempfile.TemporaryDirectory() as folder:
        model = Path(folder, "model")
        fit = [command, "fit", train.path, "--test", test.path, "--model", model, "--json"]
        fit += ["--engine", "cpu", *flags, *(["--curves"] if train.is_curves else [])]
        with subprocess.Popen(fit, stdout=subprocess.PIPE) as process:
            assert process.stdout is not None
            report = process.stdout.read()
            # Unlike `wait`, this also gives the child's own CPU time.
            _, status, usage = os.wait4(process.pid, 0)
        if status != 0:
            sys.exit(f"kernstream could not fit {train.path}")
        predict = [command, "predict", model, test.path, "--interval", "0.9"]
        intervals = io.BytesIO(subprocess.check_output(predict))
    _, lower, upper = np.loadtxt(intervals, delimiter=",", skiprows=1, unpack=True)
    return {
        "kernstream": f"{json.loads(report)['test_rmse']:.5g}",
        "90% covers": f"{np.mean((lower <= test.targets) & (test.targets <= upper)):.1%}",
        "CPU s": f"{usage.ru_utime + usage.ru_stime:.1f}",
    }


def kernel_ridge(train: Table, test: Table) -> dict[str, str]:
    """Tries 24 Gaussian settings on 3,000 rows, and fits the best on 10,000."""
    scaler, mean = StandardScaler().fit(train.inputs), train.targets.mean()
    inputs, targets = scaler.transform(train.inputs), train.targets - mean
    learned = min(SEARCH_ROWS, len(targets) * 3 // 4)
    held_out = slice(learned, learned + learned // 3)

    def fitted(setting: tuple[float, float], rows: int) -> KernelRidge:
        model = KernelRidge(kernel="rbf", gamma=setting[0] / inputs.shape[1], alpha=setting[1])
        return model.fit(inputs[:rows], targets[:rows])

    def error(setting: tuple[float, float]) -> float:
        return rmse(fitted(setting, learned).predict(inputs[held_out]), targets[held_out])

    started = time.process_time()
    model = fitted(min(itertools.product(WIDTHS, RIDGES), key=error), FIT_ROWS)
    seconds = time.process_time() - started
    predictions = mean + model.predict(scaler.transform(test.inputs))
    return {"KernelRidge": f"{rmse(predictions, test.targets):.5g}", "its CPU s": f"{seconds:.1f}"}


def boosting(train: Table, test: Table) -> dict[str, str]:
    """Gradient boosting with its defaults, and with up to 2,000 smaller steps."""
    models = {
        "boosting": HistGradientBoostingRegressor(random_state=0),
        "long boosting": HistGradientBoostingRegressor(
            learning_rate=0.05,
            max_iter=2_000,
            early_stopping=True,
            n_iter_no_change=50,
            random_state=0,
        ),
    }
    fitted = {name: model.fit(train.inputs, train.targets) for name, model in models.items()}
    errors = {name: rmse(it.predict(test.inputs), test.targets) for name, it in fitted.items()}
    return {name: f"{error:.5g}" for name, error in errors.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--command", type=Path, default=Path("target/release/kernstream"))
    parser.add_argument("--sets", help="names, separated by commas (default: all in the folder)")
    parser.add_argument("--no-peers", action="store_true", help="measure kernstream alone")
    split = sys.argv.index("--") if "--" in sys.argv else len(sys.argv)
    arguments, flags = parser.parse_args(sys.argv[1:split]), sys.argv[split + 1 :]

    found = sorted(
        path.name.removesuffix(".train.csv") for path in arguments.folder.glob("*.train.csv")
    )
    if not found:
        parser.error(f"{arguments.folder} holds no NAME.train.csv")
    for index, name in enumerate(arguments.sets.split(",") if arguments.sets else found):
        train, test = (
            Table.read(arguments.folder / f"{name}.{part}.csv") for part in ("train", "test")
        )
        row = {"set": name, "rows × inputs": "{:,} × {}".format(*train.inputs.shape)}
        row |= kernstream(arguments.command, train, test, flags)
        if not arguments.no_peers:
            row |= kernel_ridge(train, test) | boosting(train, test)
        if index == 0:
            print("|", " | ".join(row), "|\n" + "|---" * len(row) + "|")
        print("|", " | ".join(row.values()), "|", flush=True)


if __name__ == "__main__":
    main()
