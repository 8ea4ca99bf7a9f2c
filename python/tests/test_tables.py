"""A table gives the same model through the command, pandas and Polars."""

import datetime
import io
from collections.abc import Callable
from decimal import Decimal
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from kernstream import Notice, OnlineFunctionalRegressor, OnlineKernelRegressor, lab, load

Command = Callable[..., str]
ROWS = 300
READERS: dict[str, tuple[str, Callable[[Path], Any]]] = {
    "pandas-csv": ("csv", pd.read_csv),
    "polars-csv": ("csv", pl.read_csv),
    "pandas-parquet": ("parquet", pd.read_parquet),
    "pandas-arrow": ("parquet", lambda path: pd.read_parquet(path, dtype_backend="pyarrow")),
    "polars-parquet": ("parquet", pl.read_parquet),
}

pytestmark = pytest.mark.filterwarnings("ignore::kernstream.Notice")


def with_gaps(values: Any, every: int) -> list[Any]:
    return [None if row % every == 1 else value for row, value in enumerate(values)]


def flats(*, typed: bool) -> pa.Table:
    """An identifier, then columns of each kind with gaps. A typed file can hold more kinds."""
    rng = np.random.default_rng(0)
    area, days = rng.uniform(30, 200, ROWS).round(1), rng.integers(0, 1000, ROWS).tolist()
    side, garden = rng.choice(["north", "south", "east"], ROWS), rng.random(ROWS) < 0.5
    start = datetime.datetime(2020, 1, 1)
    columns: dict[str, Any] = {
        "name": [f"flat {row}" for row in range(ROWS)],
        "area": with_gaps(area.tolist(), 17),
        "rooms": with_gaps(rng.integers(1, 6, ROWS).tolist(), 19),
        "side": with_gaps(side.tolist(), 13),
        "garden": with_gaps(garden.tolist(), 11),
        "sold": with_gaps([start.date() + datetime.timedelta(day) for day in days], 23),
        "seen": with_gaps([start + datetime.timedelta(hours=day) for day in days[::-1]], 29),
        "empty": pa.nulls(ROWS, pa.float64()),
    }
    if typed:
        columns |= {
            "region": with_gaps(rng.choice(["NA", "EU", "null"], ROWS).tolist(), 7),
            "floor": pa.array(rng.choice(["1", "2", "3"], ROWS)).dictionary_encode(),
            "wait": pa.array(with_gaps([1001 * day for day in days], 5), pa.duration("ms")),
            "opens": with_gaps([datetime.time(day % 24, day % 60) for day in days], 31),
            "fee": with_gaps([Decimal(day) / 4 for day in days], 37),
            "view": with_gaps(rng.random((ROWS, 3)).tolist(), 41),
            "owner": [{"age": day} for day in days],
        }
    price = area + 80 * (side == "south") + 50 * garden + np.array(days) / 10
    return pa.table(columns | {"y": price})


def spectra(*, typed: bool) -> pa.Table:
    X, y, _ = lab.simulate(f"curves,samples={ROWS},grid=20")
    points = {f"nm{850 + at * at}": with_gaps(X[:, at].tolist(), 7 + at) for at in range(20)}
    # The second row would be nothing but gaps.
    return pa.table({"sample": ["a", "b"] * (ROWS // 2)} | points | {"y": y}).slice(2)


@pytest.mark.parametrize(("suffix", "read"), READERS.values(), ids=READERS)
@pytest.mark.parametrize(
    ("make", "flags", "kind"),
    [(flats, [], OnlineKernelRegressor), (spectra, ["--curves"], OnlineFunctionalRegressor)],
)
def test_a_file_and_its_frame_give_the_same_predictions(
    suffix: str,
    read: Callable[[Path], Any],
    make: Callable[..., pa.Table],
    flags: list[str],
    kind: type[OnlineKernelRegressor | OnlineFunctionalRegressor],
    command: Command,
    tmp_path: Path,
) -> None:
    path, saved, table = tmp_path / "data", tmp_path / "model", make(typed=suffix == "parquet")
    if suffix == "parquet":
        pq.write_table(table, path)
    else:
        table.to_pandas().to_csv(path, index=False)
    command("fit", path, "--model", saved, "--engine", "cpu", *flags)
    theirs = pd.read_csv(io.StringIO(command("predict", saved, path)))["prediction"]

    frame = read(path)
    X = frame[table.column_names[:-1]]
    ours = kind(engine="cpu").fit(X, frame["y"])
    assert_array_equal(ours.feature_names_in_, load(saved).feature_names_in_)
    for model in (ours, load(saved)):
        assert_allclose(model.predict(X), theirs, rtol=1e-9)


def test_the_readers_notices_are_warnings_at_the_callers_line() -> None:
    frame = flats(typed=True).to_pandas()
    with pytest.warns(Notice) as caught:
        model = OnlineKernelRegressor(raw=True).fit(frame.drop(columns="y"), frame["y"])
    said = [str(warning.message) for warning in caught if warning.filename == __file__]
    for words in ['left out "name"', 'left out "owner"', '"EU", "NA", "null"', "imputed"]:
        assert any(words in notice for notice in said), said
    assert {"wait", "opens", "view[2]"} < set(model.feature_names_in_)
    with pytest.raises(ValueError, match='the lists in "view" are longer'):
        model.predict(frame.assign(view=[[0.0] * 4] * ROWS))


def test_nan_in_an_array_is_a_fact_about_its_row() -> None:
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1200, 2))
    X[rng.random(1200) < 0.3, 0] = np.nan
    y = np.where(np.isnan(X[:, 0]), 5, X[:, 0]) + 0.1 * rng.normal(size=1200)
    model = OnlineKernelRegressor(engine="cpu").fit(X[:600], y[:600])
    assert model.score(X[600:], y[600:]) > 0.99
    assert model.held_out_rmse_ == pytest.approx(0.1, rel=0.3)
    assert model.worth_[0] > 1 > 100 * model.worth_[1]
    # The second input had no gap, so one counts as its mean.
    assert_allclose(model.predict([[1, np.nan]]), model.predict([[1, X[:600, 1].mean()]]))


def test_a_level_that_first_comes_in_a_later_call_is_learned() -> None:
    rng = np.random.default_rng(0)
    shops = np.r_[rng.integers(0, 20, 400), rng.integers(20, 40, 600)]
    frame = pd.DataFrame({"shop": [f"s{shop}" for shop in shops], "x": rng.normal(size=1000)})
    y = rng.normal(0, 3, 40)[shops] + frame["x"] + 0.1 * rng.normal(size=1000)
    streamed = OnlineKernelRegressor(engine="cpu", warm_up=400).partial_fit(frame[:1], y[:1])
    streamed.partial_fit(frame[1:400], y[1:400])
    for model in (streamed, OnlineKernelRegressor(engine="cpu").fit(frame[:400], y[:400])):
        assert model.score(frame[900:], y[900:]) < 0.3
        model.partial_fit(frame[400:900], y[400:900])
        assert model.score(frame[900:], y[900:]) > 0.9


def test_groups_are_held_out_together() -> None:
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(100), 6)
    X = rng.normal(size=(100, 3))[groups] + 0.05 * rng.normal(size=(600, 3))
    y = rng.normal(size=100)[groups] + 0.3 * rng.normal(size=600)
    model = OnlineKernelRegressor(engine="cpu")
    assert model.fit(X, y).held_out_rmse_ == pytest.approx(0.35, abs=0.15)
    assert model.fit(X, y, groups=groups.astype(str)).held_out_rmse_ == pytest.approx(1, abs=0.2)
    with pytest.raises(ValueError, match="one label for each of 600 rows"):
        model.fit(X, y, groups=groups[1:])
