"""What Python shares with the command through the library's jobs."""

import importlib.util
import io
import json
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import kernstream
from kernstream import Notice, OnlineFunctionalRegressor, OnlineKernelRegressor, _settings


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
@pytest.mark.parametrize("library", [pd, pl])
def test_a_file_gives_the_commands_predictions(houses, command, tmp_path, suffix, library):
    houses.loc[5, "side"], houses.loc[7, "sold"] = None, pd.NaT
    path = tmp_path / f"houses.{suffix}"
    getattr(houses, f"to_{suffix}")(path, index=False)
    command("fit", path, "--model", tmp_path / "model")
    printed = io.StringIO(command("predict", tmp_path / "model", path))
    theirs = pd.read_csv(printed, float_precision="round_trip")["prediction"]

    table = getattr(library, f"read_{suffix}")(path)
    X = table[["area", "side", "garden", "sold"]]
    assert_array_equal(OnlineKernelRegressor().fit(X, table["price"]).predict(X), theirs)


def test_like_takes_the_choices_of_another_model(points, command, tmp_path):
    table = pd.DataFrame(points.X).add_prefix("x").assign(y=points.y)
    first, second = table[:300], table[300:]
    first.to_csv(tmp_path / "a.csv", index=False)
    second.to_csv(tmp_path / "b.csv", index=False)
    command("fit", tmp_path / "a.csv", "--model", tmp_path / "a")
    command("fit", tmp_path / "b.csv", "--like", tmp_path / "a", "--model", tmp_path / "b")

    tuned = kernstream.load(tmp_path / "a")
    ours = OnlineKernelRegressor().fit(second.drop(columns="y"), second["y"], like=tuned)
    assert ours.samples_ == 300
    assert_array_equal(ours.predict(table), kernstream.load(tmp_path / "b").predict(table))
    with pytest.raises(ValueError, match="like: .* leave out step"):
        OnlineKernelRegressor(step=0.0123).fit(second, second["y"], like=tuned)


def test_a_checkpoint_belongs_to_its_rows(points, tmp_path):
    X, y, _ = points
    path, plain = tmp_path / "checkpoint", OnlineKernelRegressor().fit(X, y)
    for _ in range(2):
        assert_array_equal(
            OnlineKernelRegressor().fit(X, y, checkpoint=path).predict(X), plain.predict(X)
        )
    with pytest.raises(ValueError, match="rows differ"):
        OnlineKernelRegressor().fit(X, y + 1, checkpoint=path)


@pytest.mark.parametrize("flags", [{"samples": 200}, {"spot": 8}])
def test_the_cross_check_is_the_commands(points, command, flags):
    ours = OnlineKernelRegressor(raw=True, step=0.5).cross_check(points.X, points.y, **flags)
    ((name, count),) = flags.items()
    words = ["sim:friedman,samples=600,dim=6", "--raw", "--step", 0.5, f"--{name}", count]
    theirs = json.loads(command("check", *words, "--json"))
    assert [it["engine"] for it in ours["engines"]] == ["gpu", "cpu"]
    assert json.loads(json.dumps(ours["engines"])) == theirs["engines"]


def test_an_adapter_is_chosen_from_the_devices(points, command):
    adapters = kernstream.devices()
    assert json.loads(json.dumps(adapters)) == json.loads(command("devices", "--json"))["adapters"]
    X, y, _ = points
    model = OnlineKernelRegressor(raw=True, engine="gpu", adapter=adapters[-1]["index"]).fit(X, y)
    assert adapters[-1]["name"] in model.engine_
    with pytest.raises(ValueError, match="adapter: .*no such card"):
        OnlineKernelRegressor(engine="gpu", adapter="no such card").fit(X, y)


def test_a_gap_in_an_array_of_curves_is_interpolated(curves):
    X, y, grid = curves
    holed, filled = X.copy(), X.copy()
    holed[3, 10], filled[3, 10] = np.nan, (X[3, 9] + X[3, 11]) / 2
    settings = {"grid": grid, "raw": True, "precision": "f64"}
    with warnings.catch_warnings(record=True) as notices:
        warnings.simplefilter("always", Notice)
        model = OnlineFunctionalRegressor(**settings).fit(holed, y)
    assert any("interpolated 1 missing value" in str(it.message) for it in notices)
    assert_allclose(model.slope_, OnlineFunctionalRegressor(**settings).fit(filled, y).slope_)


def test_the_typed_parameters_are_the_declared_settings():
    script = Path(__file__).parents[2] / "scripts" / "python-settings.py"
    spec = importlib.util.spec_from_file_location("python_settings", script)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    assert Path(_settings.__file__).read_text() == module.source()
