"""Time kernstream against other ways to run the same recursion on the same samples.

    pip install numpy numba torch pykeops triton
    python benches/peers.py target/release/kernstream --dim 3 8 20

Every peer's trajectory is checked against the literal f64 loop before it is timed. A peer that is
not installed is reported as such. PyTorch and KeOps use CUDA where it is present. Triton needs it,
or TRITON_INTERPRET=1 to be checked without a card.
"""

import argparse
import json
import subprocess
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

SCHEDULE = {"step": 4.0, "step-decay": 2 / 3, "reg": 0.25, "reg-decay": 1 / 3, "t0": 200.0}
# Past the first block of every peer.
CHECKED_SAMPLES = 6000
# The literal loop's rate does not depend on the length, so it is spared the whole stream.
LITERAL_SAMPLES = 20_000
TOLERANCE = 2e-5


@dataclass(frozen=True)
class Work:
    """Samples for the Gaussian kernel of length scale 1, centred to be kind to f32."""

    inputs: Array
    targets: Array

    def head(self, count: int) -> "Work":
        return Work(self.inputs[:count], self.targets[:count])

    def schedule(self) -> tuple[Array, Array]:
        """Each sample's step and shrink factor."""
        t = np.arange(1, len(self.targets) + 1) + SCHEDULE["t0"]
        steps = SCHEDULE["step"] * t ** -SCHEDULE["step-decay"]
        return steps, 1 - steps * SCHEDULE["reg"] * t ** -SCHEDULE["reg-decay"]


# A peer returns its predictions, and its seconds if it times itself.
Peer = Callable[[Work], tuple[Array, float | None]]


@numba.njit(fastmath=True)
def literal_loop(x: Array, y: Array, steps: Array, shrinks: Array) -> Array:
    coefficients, predictions = np.zeros(len(y)), np.zeros(len(y))
    for t in range(len(y)):
        total = 0.0
        for j in range(t):
            distance = 0.0
            for k in range(x.shape[1]):
                distance += (x[t, k] - x[j, k]) ** 2
            total += coefficients[j] * np.exp(-distance / 2)
            coefficients[j] *= shrinks[t]
        predictions[t], coefficients[t] = total, steps[t] * (y[t] - total)
    return predictions


@numba.njit(fastmath=True)
def walk(sums: Array, gram: Array, offsets: Array, slopes: Array) -> Array:
    """Resolve a block in place: each coefficient is offset - slope * sum."""
    coefficients = np.empty(len(sums))
    for i in range(len(sums)):
        coefficients[i] = offsets[i] - slopes[i] * sums[i]
        for later in range(i + 1, len(sums)):
            sums[later] += coefficients[i] * gram[i, later]
    return coefficients


def literal(work: Work) -> tuple[Array, None]:
    return literal_loop(work.inputs, work.targets, *work.schedule()), None


def scaled_recursion(work: Work) -> tuple[Array, Array, Array]:
    """With shrinking moved into a running scale: that scale, and walk's offsets and slopes."""
    steps, shrinks = work.schedule()
    after = np.cumprod(shrinks)
    before = np.concatenate([[1.0], after[:-1]])
    return before, steps / after * work.targets, steps / after * before


def augmented(inputs: Array) -> tuple[Array, Array]:
    """Two matrices whose product holds -r²/2."""
    half, ones = -0.5 * (inputs**2).sum(1, keepdims=True), np.ones((len(inputs), 1))
    return np.hstack([inputs, half, ones]).astype("f4"), np.hstack([inputs, ones, half]).astype(
        "f4"
    )


def blocked_numpy(work: Work, block: int = 512, tile: int = 1024) -> tuple[Array, None]:
    scales, offsets, slopes = scaled_recursion(work)
    left, right = augmented(work.inputs)
    coefficients, sums = np.zeros(len(left), "f4"), np.zeros(len(left))
    for start in range(0, len(left), block):
        rows = slice(start, start + block)
        for first in range(0, start, tile):
            columns = slice(first, min(first + tile, start))
            values = left[rows] @ right[columns].T
            sums[rows] += np.exp(values, out=values) @ coefficients[columns]
        gram = np.exp(left[rows] @ right[rows].T)
        coefficients[rows] = walk(sums[rows], gram, offsets[rows], slopes[rows])
    return scales * sums, None


def blocked_torch(work: Work, sums_by: str) -> tuple[Array, None]:
    """The sums over earlier blocks come from "torch" itself, "keops" or "triton"."""
    import torch

    on_gpu = torch.cuda.is_available()
    block, tile = (4096, 65_536) if on_gpu else (1024 if sums_by == "triton" else 512, 1024)
    tensor = partial(torch.as_tensor, dtype=torch.float32, device="cuda" if on_gpu else "cpu")
    scales, offsets, slopes = scaled_recursion(work)
    x, left, right, offset, slope = map(
        tensor, (work.inputs, *augmented(work.inputs), offsets, slopes)
    )
    coefficients, sums = torch.zeros_like(offset), torch.zeros_like(offset)
    if sums_by == "triton":
        from triton_sums import TritonSums

        on_tensor_cores = TritonSums(x)
    if sums_by == "keops":
        from pykeops.torch import Genred

        variables = [f"x = Vi({x.shape[1]})", f"z = Vj({x.shape[1]})", "c = Vj(1)"]
        reduction = Genred("Exp(-SqDist(x, z) / IntCst(2)) * c", variables, axis=1)
    for start in range(0, len(x), block):
        rows = slice(start, start + block)
        if sums_by == "triton" and start > 0:
            sums[rows] = on_tensor_cores(rows, coefficients)
        if sums_by == "keops" and start > 0:
            sums[rows] = reduction(x[rows], x[:start], coefficients[:start, None])[:, 0]
        for first in range(0, start if sums_by == "torch" else 0, tile):
            columns = slice(first, min(first + tile, start))
            sums[rows] += (left[rows] @ right[columns].T).exp_() @ coefficients[columns]
        gram = (left[rows] @ right[rows].T).exp_().tril_(-1)
        system, known = slope[rows, None] * gram, offset[rows] - slope[rows] * sums[rows]
        solved = torch.linalg.solve_triangular(
            system, known[:, None], upper=False, unitriangular=True
        )
        coefficients[rows] = solved[:, 0]
        sums[rows] += gram @ coefficients[rows]
    return scales * sums.cpu().numpy(), None


def run_json(*command: object) -> Any:
    done = subprocess.run([str(part) for part in command], check=True, capture_output=True)
    return json.loads(done.stdout)


def kernstream(work: Work, command: str, engine: str) -> tuple[Array, float]:
    with tempfile.TemporaryDirectory() as folder:
        data, trace = Path(folder, "data.npy"), Path(folder, "trace.csv")
        np.save(data, np.column_stack([work.inputs, work.targets]))
        flags = [f"--{name}={value!r}" for name, value in SCHEDULE.items()]
        report = run_json(
            command, "fit", data, "--raw", "--json", "--engine", engine, "--trace", trace, *flags
        )
        return np.loadtxt(trace, delimiter=",", skiprows=1, usecols=2), report["seconds"]


def pairs_per_second(peer: Peer, work: Work, repeats: int) -> float:
    """The best of a few runs, of a peer whose trajectory is right."""
    head = work.head(CHECKED_SAMPLES)
    gap = np.abs(peer(head)[0] - literal(head)[0]).max()
    if not gap <= TOLERANCE * np.sqrt(np.mean(head.targets**2)):
        raise SystemExit(f"{peer} strays from the literal loop by {gap:.1e}")
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        _, seconds = peer(work)
        times.append(seconds or time.perf_counter() - start)
    return len(work.targets) * (len(work.targets) - 1) / 2 / min(times)


def compare_points(args: argparse.Namespace, dim: int) -> None:
    rng = np.random.default_rng(0)
    unit = rng.random((args.samples, dim))
    targets = np.sin(6 * unit[:, 0]) + unit[:, -1] + rng.uniform(-0.1, 0.1, args.samples)
    work = Work((unit - 0.5) / np.sqrt(dim / 6), targets)
    ours = pairs_per_second(
        partial(kernstream, command=args.command, engine=args.engine), work, args.repeats
    )
    print(f"d = {dim}, {args.samples} samples\n  {'kernstream':12}{ours:10.2e} pairs/s", flush=True)
    peers: dict[str, tuple[Peer, Work]] = {
        "numba": (literal, work.head(LITERAL_SAMPLES)),
        "numpy": (blocked_numpy, work),
        "torch": (partial(blocked_torch, sums_by="torch"), work),
        "keops": (partial(blocked_torch, sums_by="keops"), work),
        "triton": (partial(blocked_torch, sums_by="triton"), work),
    }
    for name in args.peers:
        try:
            theirs = pairs_per_second(*peers[name], args.repeats)
            print(
                f"  {name:12}{theirs:10.2e} pairs/s   kernstream is {ours / theirs:.2f} ×",
                flush=True,
            )
        except ImportError as missing:
            print(f"  {name:12}not installed: {missing}")


def compare_curves(args: argparse.Namespace, grid: int) -> None:
    """Whole online learning, against only the matrix product that it cannot avoid."""
    rng = np.random.default_rng(0)
    curves, gram = rng.random((args.samples, grid), "f4"), rng.random((grid, grid), "f4")
    product, ours, theirs = np.zeros_like(curves), 0.0, 0.0
    flags = [
        "--kernel=laplace",
        f"--grid={grid}",
        f"--samples={args.samples}",
        f"--engine={args.engine}",
    ]
    for _ in range(args.repeats):
        ours = max(
            ours,
            run_json(args.command, "bench", "--json", *flags)["cases"][0]["samples_per_second"],
        )
        for _ in range(2):
            start = time.perf_counter()
            np.matmul(curves, gram, out=product)
            theirs = max(theirs, args.samples / (time.perf_counter() - start))
    print(
        f"curves on {grid} points, {args.samples} samples\n  {'kernstream':12}{ours:10.2e} curves/s"
    )
    print(f"  {'bare X·K':12}{theirs:10.2e} curves/s  kernstream is {ours / theirs:.2f} ×")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    names = ["numba", "numpy", "torch", "keops", "triton"]
    parser.add_argument("command", help="the path of the kernstream command")
    parser.add_argument("--engine", default="cpu", choices=["cpu", "gpu"])
    parser.add_argument("--samples", type=int, default=100_000)
    parser.add_argument("--dim", type=int, nargs="*", default=[8])
    parser.add_argument("--grid", type=int, nargs="*", default=[])
    parser.add_argument("--peers", nargs="*", choices=names, default=names[:-1])
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()
    for dim in args.dim:
        compare_points(args, dim)
    for grid in args.grid:
        compare_curves(args, grid)


if __name__ == "__main__":
    main()
