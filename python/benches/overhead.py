"""Time `fit` in Python against the same fit in the command.

    python python/benches/overhead.py target/release/kernstream

Build both with the same profile. Python's time is the whole call, checks and conversions included;
the command's is the `seconds` that it reports, which is learning alone.
"""

import argparse
import json
import math
import subprocess
import time
import warnings
from statistics import median

from kernstream import Notice, OnlineKernelRegressor, lab


def compare(command: str, problem: str, raw: bool, rounds: int) -> str:
    X, y, _ = lab.simulate(problem)
    arguments = [command, "fit", f"sim:{problem}", "--engine", "cpu", "--json", *["--raw"] * raw]
    rust, python = [], []
    for _ in range(rounds):
        report = json.loads(subprocess.run(arguments, capture_output=True, check=True).stdout)
        rust.append(report["seconds"])
        started = time.perf_counter()
        model = OnlineKernelRegressor(raw=raw, engine="cpu").fit(X, y)
        python.append(time.perf_counter() - started)
        if not math.isclose(model.progressive_rmse_, report["progressive_rmse"], rel_tol=1e-9):
            raise SystemExit("Python and the command did not learn the same thing")
    ratio = median(ours / theirs for ours, theirs in zip(python, rust, strict=True))
    name = "raw" if raw else "default"
    return f"{name:8} Rust {median(rust):.3f} s  Python {median(python):.3f} s  ratio {ratio:.3f}"


def main() -> None:
    parser = argparse.ArgumentParser(description="Time fit in Python against the command.")
    parser.add_argument("command", help="the path of the kernstream command")
    parser.add_argument("--problem", default="friedman,samples=100000,dim=8")
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", Notice)
    for raw in (True, False):
        print(compare(arguments.command, arguments.problem, raw, arguments.rounds), flush=True)


if __name__ == "__main__":
    main()
