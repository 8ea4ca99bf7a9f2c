"""A problem that is the user's code, as the crate calls it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from kernstream._types import Array, Data

Sample: TypeAlias = Callable[[np.random.Generator, Array], tuple[Data, Data]]
Measure: TypeAlias = Callable[[Callable[[Data], Array], int], float]


@dataclass(frozen=True)
class Sampler:
    sample: Sample
    error: Measure
    kernel: str
    length_scale: float | None
    dim: int
    grid: Data | None
    gram: Data | None

    def space(self) -> tuple[str, float | None, int, list[float] | None, list[float] | None]:
        if self.gram is not None and self.grid is None:
            raise ValueError("gram: is a kernel on a grid, so it needs grid")
        grid, gram = (None if it is None else _flat(it).tolist() for it in (self.grid, self.gram))
        return self.kernel, self.length_scale, self.dim, grid, gram

    def draw(self, seed: int, before: int, rows: int) -> tuple[Array, Array]:
        times = np.arange(before + 1, before + rows + 1, dtype=np.float64)
        X, y = self.sample(np.random.default_rng(seed), times)
        return _flat(X), _flat(y)

    def measure(self, iterate: Any, steps: int) -> float:
        return float(self.error(lambda X: iterate.predict(_flat(X)), steps))


def _flat(values: Data) -> Array:
    return np.asarray(values, dtype=np.float64).ravel()
