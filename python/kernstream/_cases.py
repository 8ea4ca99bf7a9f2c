"""Cases of the user's own."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, TypeAlias

import numpy as np

from kernstream import _core
from kernstream._sampler import Measure, Sample, Sampler
from kernstream._types import Array, Data, Record

#: A number, a formula, or the terms themselves.
Terms: TypeAlias = float | str | Sequence[float] | Array
#: Those, or a function that gives them for a horizon n.
TermsInTime: TypeAlias = Terms | Callable[[int], Terms]

_DECAYS = dict.fromkeys(["step_decay", "reg", "reg_decay", "t0"], 0.0)


def case(
    problem: str,
    schedule: str | None = None,
    *,
    norm: Literal["l2", "rkhs"] = "l2",
    steps: TermsInTime | None = None,
    regs: TermsInTime = 0.0,
    batch: TermsInTime | None = None,
    momentum: TermsInTime | None = None,
    vary: str | Sequence[str] | Mapping[str, tuple[float, float, int]] = (),
    average: str = "last",
    passes: float | str | Callable[[int], float] | None = None,
    order: Literal["shuffled", "cyclic", "replacement"] = "shuffled",
    eigenvalues: Terms | None = None,
    coefficients: Terms | None = None,
    start: Terms | None = None,
    drift: Terms | None = None,
    course: TermsInTime | None = None,
    title: str | None = None,
    label: str | None = None,
    **numbers: float,
) -> Record:
    """A case of your own. Each parameter is the flag of `kernstream rates` of that name.

    The algorithm has a preset `schedule` such as "B,r=1,a=2"; or `step`, with any of `step_decay`,
    `reg`, `reg_decay` and `t0`; or sequences `steps` and `regs`. A sequence in time is a number, a
    formula in t, n and T, an array, or a function of the horizon n that returns one of those. One
    along the modes is a number, a formula in j and sigma, or an array.

    `momentum` is a sequence in time, or "nesterov=B". `vary` has texts such as "c=0.01..1:9", or
    maps each name to its (low, high, count).

    Consecutive cases with the same `title` share a figure, whose legend shows each `label`.
    """
    plan = _plan(problem, schedule, steps, regs, numbers)
    functions = {"eigenvalues": eigenvalues, "coefficients": coefficients, "start": start}
    spectrum = functions | {"drift": drift, "course": course}
    changes: Record = {
        "spectrum": {name: _terms(name, it) for name, it in spectrum.items() if it is not None},
        "batch": None if batch is None else _terms("batch", batch),
        "momentum": None if momentum is None else _momentum(momentum),
        "passes": None if passes is None else {"count": _terms("passes", passes), "order": order},
    }
    if isinstance(vary, Mapping):
        vary = [f"{name}={low}..{high}:{count}" for name, (low, high, count) in vary.items()]
    found = _core.case(
        problem,
        at_horizons(plan, [], []),
        norm,
        average,
        [vary] if isinstance(vary, str) else list(vary),
        at_horizons(changes, [], []),
    )
    # Functions of the horizon stay as they are until a study's sizes are known.
    given = changes | {
        "plan": None if steps is None else plan,
        "spectrum": changes["spectrum"] or None,
    }
    given |= {"title": title, "label": label}
    return found | {name: value for name, value in given.items() if value is not None}


def _plan(
    problem: str,
    schedule: str | None,
    steps: TermsInTime | None,
    regs: TermsInTime,
    numbers: dict[str, float],
) -> str | Record:
    if name := min(numbers.keys() - {"step", *_DECAYS}, default=None):
        written = f"{problem},{name}={numbers[name]}"
        raise ValueError(
            f"{name}: is no parameter of a case; write a setting of the problem as in {written!r}"
        )
    if steps is not None and schedule is None and not numbers:
        return {"steps": _terms("steps", steps), "regs": _terms("regs", regs)}
    if steps is not None or not np.array_equal(regs, 0):  # type: ignore[arg-type]
        raise ValueError("steps and regs go together, and with no schedule, step or reg")
    if schedule is not None and not numbers:
        return schedule
    if schedule is not None or "step" not in numbers:
        raise ValueError("a case needs exactly one of schedule, step and steps")
    if any(np.ndim(number) > 0 or isinstance(number, str) for number in numbers.values()):
        raise ValueError("step and reg are numbers: give a sequence as steps or regs")
    return _DECAYS | numbers


def _momentum(momentum: TermsInTime) -> Record:
    if isinstance(momentum, str):
        return _core.momentum(momentum)
    return {"heavy_ball": _terms("momentum", momentum)}


def sampled(
    sample: Sample,
    error: Measure,
    *,
    kernel: str = "gaussian",
    length_scale: float | None = None,
    dim: int = 1,
    grid: Data | None = None,
    gram: Data | None = None,
    **algorithm: Any,
) -> Record:
    """A case whose problem is your own code. The other parameters are those of `case`.

    `sample(rng, t)` returns `X` and `y`, with a row for each of the times `t`. All of its
    randomness must come from `rng`. `error(predict, steps)` measures the model's error after so
    many steps, where `predict(X)` is that model. Both are called from several threads.

    The inputs are points of `dim` numbers or, with `grid`, curves, whose kernel may be its
    `gram` matrix.
    """
    algorithm.setdefault("title", "sampled")
    found = case("min", **algorithm)
    sampler = Sampler(sample, error, kernel, length_scale, dim, grid, gram)
    return found | {"problem": "sampled", "sampler": sampler}


def at_horizons(value: Any, sizes: list[int], further: list[int]) -> Any:
    """A record with each function of the horizon replaced by its results.

    The `further` horizons serve only the exact curves, and are not worth an array each.
    """
    if isinstance(value, dict):
        kept = (key for key in value if key != "sampler")
        return {key: at_horizons(value[key], sizes, further) for key in kept}
    if not callable(value):
        return value
    name = "a function of the horizon"
    results = [(n, _terms(name, value(n))) for n in sizes]
    if not any(isinstance(terms, list) for _, terms in results):
        results += [(n, _terms(name, value(n))) for n in further]
    return {"by_horizon": results}


def _terms(name: str, terms: TermsInTime) -> Any:
    if isinstance(terms, str) or callable(terms):
        return terms
    values = np.asarray(terms, dtype=np.float64)
    if values.ndim > 1:
        raise ValueError(
            f"{name}: must be a number, a formula or a vector, not of shape {values.shape}"
        )
    return values.tolist()
