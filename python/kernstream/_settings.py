"""The crate's settings as typed parameters. `scripts/python-settings.py` writes this file."""

from collections.abc import Sequence
from dataclasses import dataclass

from kernstream._types import Data


@dataclass(kw_only=True, eq=False, repr=False)
class SharedSettings:
    raw: bool = False
    kernel: str | None = None
    length_scale: float | None = None
    loss: str | None = None
    loss_width: float | None = None
    schedule: str | None = None
    step: float | Sequence[float] | None = None
    step_decay: float | Sequence[float] | None = None
    reg: float | Sequence[float] | None = None
    reg_decay: float | Sequence[float] | None = None
    t0: float | Sequence[float] | None = None
    epochs: int | None = None
    average: bool | str | None = None
    shuffle: bool | None = None
    budget: int | None = None
    landmarks: Data | None = None
    warm_up: int | None = None
    seed: int = 0
    uncapped: bool = False


@dataclass(kw_only=True, eq=False, repr=False)
class PointSettings:
    warp: bool | None = None
    mix: bool | None = None
    input_scales: Sequence[float] | None = None


@dataclass(kw_only=True, eq=False, repr=False)
class CurveSettings:
    nonlinear: bool = False
    gram: Data | None = None
    whitening: float | None = None
