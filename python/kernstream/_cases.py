"""Cases of the user's own."""

from collections.abc import Callable, Sequence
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
    formula in t and n, an array, or a function of the horizon n that returns one of those. One
    along the modes is a number, a formula in j and sigma, or an array.

    Consecutive cases with the same `title` share a figure, whose legend shows each `label`.
    """
    plan: str | Record
    if steps is not None and schedule is None and not numbers:
        plan = {"steps": _terms(steps), "regs": _terms(regs)}
    elif steps is not None or not np.array_equal(regs, 0):  # type: ignore[arg-type]
        raise ValueError("steps and regs go together, and with no schedule, step or reg")
    elif schedule is not None and not numbers:
        plan = schedule
    elif schedule is not None or numbers.keys() - _DECAYS.keys() != {"step"}:
        known = ", ".join(_DECAYS)
        raise ValueError(f"a case takes either a schedule, or step and any of {known}, or steps")
    elif any(np.ndim(number) > 0 for number in numbers.values()):
        raise ValueError("step and reg are numbers: give a sequence as steps or regs")
    else:
        plan = _DECAYS | numbers
    found = _core.case(problem, at_horizons(plan, [], []), norm, average)
    functions = {"eigenvalues": eigenvalues, "coefficients": coefficients, "start": start}
    functions |= {"drift": drift}
    spectrum = {name: _terms(it) for name, it in functions.items() if it is not None}
    spectrum |= {} if course is None else {"course": _terms(course)}
    given = {
        "plan": None if steps is None else plan,
        "spectrum": spectrum or None,
        "passes": None if passes is None else {"count": _terms(passes), "order": order},
        "title": title,
        "label": label,
    }
    return found | {name: value for name, value in given.items() if value is not None}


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
        kept = (name for name in value if name != "sampler")
        return {name: at_horizons(value[name], sizes, further) for name in kept}
    if not callable(value):
        return value
    results = [(n, _terms(value(n))) for n in sizes]
    if not any(isinstance(terms, list) for _, terms in results):
        results += [(n, _terms(value(n))) for n in further]
    return {"by_horizon": results}


def _terms(terms: TermsInTime) -> Any:
    if isinstance(terms, str) or callable(terms):
        return terms
    return np.asarray(terms, dtype=np.float64).tolist()
