"""Times studies against plain NumPy loops that do the same work, and compares their results.

    python benches/studies.py [--command target/release/kernstream] [--share 0.05]

Every step of a NumPy loop costs the same, so it takes `share` of them, and its time is scaled up.
"""

import argparse
import json
import subprocess
import time
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]

BATCH, MOMENTUM, NOISE = 8, 0.9, 0.5
VALUES = np.geomspace(0.001, 0.2, 64)
MODES, REPLICATES, STEP = 1024, 64, 0.5
PROBLEM = ["--eigenvalues", "j^-1.5", "--coefficients", "1/j", "--batch", BATCH]


def numpy_exact(steps: int) -> Array:
    """The heavy ball's moments at every value at once. Bins grow by 2% past mode 256."""
    edges = np.r_[np.arange(256) + 0.5, 256.5 * 1.02 ** np.arange(1466)]
    j, count = np.sqrt(edges[1:] * edges[:-1]), np.diff(edges)
    j[:256] = np.arange(1, 257)
    sigma, gamma, beta = j**-1.5, VALUES[:, None], MOMENTUM
    weight = count * sigma
    m = np.tile(-1 / j / np.sqrt(sigma), (len(VALUES), 1))
    w, a, b, c = np.zeros((4, *m.shape))
    for _ in range(steps):
        square = a + m * m
        residual = (square @ weight + NOISE**2)[:, None]
        e = sigma * a + beta * b
        c = sigma * (e + beta * b + (residual + sigma * square) / BATCH) + beta**2 * c
        b = e - gamma * c
        a -= gamma * (e + b)
        w = sigma * m + beta * w
        m -= gamma * w
    errors: Array = (a + m * m) @ weight
    return errors


def numpy_simulation(steps: int) -> Array:
    """Each replicate's excess risk."""
    rng, j = np.random.default_rng(0), np.arange(1, MODES + 1)
    scales = j**-0.75
    error = np.tile(-1 / j / scales, (REPLICATES, 1))
    for _ in range(steps):
        z = rng.standard_normal((REPLICATES, BATCH, MODES))
        residuals = np.einsum("rbj,rj->rb", z, scales * error)
        residuals -= NOISE * rng.standard_normal((REPLICATES, BATCH))
        error -= STEP / BATCH * scales * np.einsum("rbj,rb->rj", z, residuals)
    risks: Array = error**2 @ scales**2
    return risks


def study(command: str, steps: int, *flags: object) -> tuple[Any, float]:
    """The case's report, and the seconds that the whole command took."""
    scale = ["--sizes", BATCH * steps, "--exact-samples", 0, "--engine", "cpu", "--json"]
    line = [command, "rates", *map(str, [*PROBLEM, *scale, *flags])]
    start = time.perf_counter()
    done = subprocess.run(line, capture_output=True, check=True)
    return json.loads(done.stdout)["cases"][0], time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--command", default="target/release/kernstream")
    parser.add_argument("--share", type=float, default=0.05, help="of the steps that NumPy takes")
    arguments = parser.parse_args()
    sweep = ["--problem", "linear", "--steps", "c", "--momentum", MOMENTUM, "--replicates", 0]
    sweep += ["--vary", f"c={VALUES[0]}..{VALUES[-1]}:{len(VALUES)}"]
    simulation = ["--problem", f"linear,modes={MODES}", "--step", STEP, "--replicates", REPLICATES]

    print("| work | kernstream | NumPy | ratio | gap between the results |\n|---|---|---|---|---|")
    for name, steps, flags, loop in [
        ("exact curves", 100_000, sweep, numpy_exact),
        ("simulation", 10_000, simulation, numpy_simulation),
    ]:
        taken = round(arguments.share * steps)
        start = time.perf_counter()
        theirs = loop(taken)
        seconds = (time.perf_counter() - start) * steps / taken
        ours, _ = study(arguments.command, taken, *flags)
        if "sweep" in ours:
            errors = [point["exact"][0] for point in ours["sweep"]["points"]]
            gap = f"{np.max(np.abs(errors / theirs - 1)):.0e}"
        else:
            deviation = (ours["simulated_error"] - theirs.mean()) / ours["standard_error"]
            gap = f"{deviation / np.sqrt(2):+.1f} standard errors"
        _, own = study(arguments.command, steps, *flags)
        print(
            f"| {name} | {own:.1f} s | {seconds:.0f} s | {seconds / own:.1f} | {gap} |", flush=True
        )


if __name__ == "__main__":
    main()
