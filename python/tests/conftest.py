import signal
import subprocess
from collections.abc import Callable

import numpy as np
import pandas as pd
import pytest

from kernstream import lab


@pytest.fixture(scope="session", autouse=True)
def hear_ctrl_c() -> None:
    """A shell starts a background job deaf to SIGINT, and a test would then wait in vain."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def points() -> lab.Samples:
    return lab.simulate("friedman,samples=600,dim=6")


@pytest.fixture(scope="session")
def curves() -> lab.Samples:
    return lab.simulate("curves,samples=400,grid=80")


@pytest.fixture
def houses() -> pd.DataFrame:
    """Numbers with a gap, a category, a flag and a date. The target, `price`, needs them all."""
    rng, rows = np.random.default_rng(0), 400
    area, days = rng.uniform(30, 200, rows).round(1), rng.integers(0, 1000, rows)
    side, garden = rng.choice(["north", "south", "east"], rows), rng.random(rows) < 0.5
    price = area + 80 * (side == "south") + 50 * garden + days / 10
    area[3] = np.nan
    sold = pd.Timestamp("2020-01-01") + pd.to_timedelta(days, unit="D")
    return pd.DataFrame(
        {"area": area, "side": side, "garden": garden, "sold": sold, "price": price}
    )


@pytest.fixture(scope="session")
def command() -> Callable[..., str]:
    """Runs `kernstream`, which scripts/test-python.sh puts on the path, and returns its output."""

    def run(*arguments: object) -> str:
        done = subprocess.run(["kernstream", *map(str, arguments)], capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run
