"""The rate experiments, on problems whose errors are known exactly.

Cases and results are plain dicts and lists, with the fields of `kernstream rates --json`. Every
error is squared. A problem is written as for the command, such as "curves,regularity=0.75".

>>> from kernstream import lab
>>> study = lab.Study([lab.theorem("5", "curves,regularity=1")], samples=1000, replicates=16)
>>> found = study.run()["cases"][0]
>>> round(found["theory_exponent"], 2), round(found["exact_exponent"], 2)
(0.44, 0.44)
"""

import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import KW_ONLY, dataclass
from os import PathLike
from typing import Literal, NamedTuple

import numpy as np

from kernstream import _core, _rows
from kernstream._cases import at_horizons, case, sampled
from kernstream._types import Array, Engine, Precision, Record

__all__ = [
    "Samples",
    "Study",
    "case",
    "decaying_reg",
    "figures",
    "published",
    "sampled",
    "saturation",
    "simulate",
    "theorem",
    "theorems",
]

_CPU = _core.Compute("cpu", "f64", None)


class Samples(NamedTuple):
    """A built-in problem's rows. `grid` is None unless they are curves."""

    X: Array
    y: Array
    grid: Array | None


def simulate(problem: str) -> Samples:
    """The rows of a built-in problem, such as "friedman,samples=1000,dim=8,seed=1"."""
    inputs, targets, grid = _core.read_source(problem, _CPU)
    return Samples(
        inputs.reshape(len(targets), -1), targets, None if grid is None else np.array(grid)
    )


def theorems() -> list[Record]:
    """Cases for each theorem, at two regularities."""
    return _core.catalog("theorems")


def saturation() -> list[Record]:
    """Cases of curves with λ = 0 against λ > 0. They are numerical evidence only."""
    return _core.catalog("saturation")


def decaying_reg() -> list[Record]:
    """Cases of curves with a decaying λ against a fixed one. They are numerical evidence only."""
    return _core.catalog("decaying_reg")


def theorem(name: str | int, problem: str) -> Record:
    """The case of Theorem B, C, 1 to 5 or 2b, with its own schedule and rate, on this problem."""
    return _core.theorem(str(name), problem)


def published(
    paper: Literal["dieuleveut", "berthier", "pillaud-vivien", "yuan", "lin", "lin-rosasco"],
) -> list[Record]:
    """The figures of another paper's result, as `kernstream rates published` has them."""
    return _core.published(paper, _CPU)


@dataclass(frozen=True)
class Study:
    """Cases to measure, and at what scale. A setting that is None has the command's default.

    Parameters
    ----------
    cases : sequence of dict
        The error curves to measure.
    samples : int, default=10_000
        The longest stream to simulate. Errors are measured at four sizes a decade.
    sizes : sequence of int, optional
        Measure at these increasing sizes instead.
    replicates : int, optional
        The number of independent streams. With 0, only exact results are given.
    seed : int, optional
        Replicate i's samples depend on this and on i alone.
    exact_samples : int, optional
        Exact curves continue to at least this many samples.
    delta : float, optional
        The probability with which the bounds of Theorems B and C may fail.
    closed_form_samples : int, optional
        In a longer study than this, point problems are truncated to linear cost.
    generator : {"counter", "chacha"}, optional
        With "counter" each engine draws its own samples. "chacha" gives the rows of `simulate`.
    along : bool, optional
        Whether the report has the error during each run and, with passes, the best time to stop.
    keeps_all : bool, optional
        Whether the report has every replicate's trajectory, and every lane.
    engine, precision, threads, adapter
        As for the estimators.
    """

    cases: Sequence[Record] = ()
    _: KW_ONLY
    samples: int = 10_000
    sizes: Sequence[int] | None = None
    replicates: int | None = None
    seed: int | None = None
    exact_samples: int | None = None
    delta: float | None = None
    closed_form_samples: int | None = None
    generator: Literal["chacha", "counter"] | None = None
    along: bool | None = None
    keeps_all: bool | None = None
    engine: Engine = "auto"
    precision: Precision = "auto"
    threads: int | None = None
    adapter: int | str | None = None

    def run(
        self,
        *,
        resume: str | PathLike[str] | None = None,
        progress: bool | Callable[[float], object] = False,
    ) -> Record:
        """Simulate every replicate, and report beside the exact errors, conditions and bounds.

        `resume` is a file that the study saves itself to every minute and on Ctrl-C, and carries
        on from if it exists. `progress` prints the fraction that is done, or is a function that
        is called with it.
        """
        (share,) = self.shares(1)
        return self.report([self.simulate(share, resume=resume, progress=progress)])

    def shares(self, count: int) -> list[range]:
        """The replicates, cut into at most `count` even shares."""
        if count < 1:
            raise ValueError(f"shares: must be at least 1, not {count}")
        replicates = self._record()["replicates"]
        count = max(1, min(count, replicates))
        return [range(replicates * i // count, replicates * (i + 1) // count) for i in range(count)]

    def simulate(
        self,
        replicates: range,
        *,
        resume: str | PathLike[str] | None = None,
        progress: bool | Callable[[float], object] = False,
    ) -> list[Record]:
        """The runs of some consecutive replicates, as one worker's share of a larger job."""
        if replicates.step != 1 or replicates.start < 0:
            raise ValueError(f"replicates: must count up by 1 from 0 or more, not {replicates}")
        samplers, ends = (
            [it.get("sampler") for it in self.cases],
            (replicates.start, replicates.stop),
        )
        callback = progress if callable(progress) else _ProgressPrinter() if progress else None
        return [_core.simulate(self._record(), samplers, ends, self._compute(), resume, callback)]

    def report(self, runs: Iterable[list[Record]]) -> Record:
        """Merge the runs of several shares, in any order, and report on them."""
        report = _core.report([part for share in runs for part in share], self._compute())
        for found in report["cases"]:
            name = ": ".join(filter(None, [found["title"], found["label"]]))
            _rows.tell(f"{name}: {notice}" for notice in found["notices"])
        return report

    def decompose(self) -> list[Record]:
        """Each case's initial, drift, sample and approximation errors, in both forms."""
        return _core.decompose(self._record(), self._compute())

    def phase_transition(self) -> list[Record]:
        """Figures of the phase transition in the gain. The study's cases play no part."""
        return _core.investigate(self._record(), "phase", self._compute())

    def figures(self, topic: Literal["gain", "drift", "grid"]) -> list[Record]:
        """The figures of the command's topic of that name."""
        if topic not in ("gain", "drift", "grid"):
            raise ValueError(f"topic: must be 'gain', 'drift' or 'grid', not {topic!r}")
        return _core.investigate(self._record(), topic, self._compute())

    def _record(self) -> Record:
        names = ["replicates", "seed", "exact_samples", "delta", "closed_form_samples"]
        settings = {
            name: getattr(self, name) for name in [*names, "generator", "along", "keeps_all"]
        }
        settings["sizes"] = None if self.sizes is None else list(self.sizes)
        given = {name: value for name, value in settings.items() if value is not None}
        bare = _core.study(self.samples, given)
        sizes, further = bare["sizes"], _core.horizons(bare)[len(bare["sizes"]) :]
        cases = [at_horizons(it, sizes, further) for it in self.cases]
        return _core.study(self.samples, given | {"cases": cases})

    def _compute(self) -> _core.Compute:
        return _core.Compute(self.engine, self.precision, self.threads, self.adapter)


class _ProgressPrinter:
    """Keeps a percentage up to date on standard error."""

    shown = -1

    def __call__(self, share: float) -> None:
        if (percent := int(100 * share)) > self.shown:
            self.shown, end = percent, "\n" if percent == 100 else ""
            print(f"\rsimulating: {percent}%", end=end, file=sys.stderr, flush=True)


def figures(
    report: Record, topic: Literal["errors", "quantiles", "path"] = "errors"
) -> list[Record]:
    """A report as curves that belong on log-log axes, for the command's topic of that name."""
    return _core.figures(report, topic, _CPU)
