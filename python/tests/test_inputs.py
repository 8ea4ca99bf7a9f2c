"""Arrays of any layout, tables, and bad input."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from kernstream import Notice, OnlineFunctionalRegressor, OnlineKernelRegressor, lab, load


def raw(**parameters):
    return OnlineKernelRegressor(**{"raw": True, "step": 0.5} | parameters)


def unaligned(array):
    return np.frombuffer(b"\0" + array.tobytes(), offset=1).reshape(array.shape)


LAYOUTS = {
    "fortran": np.asfortranarray,
    "strided": lambda array: np.repeat(array, 2, axis=-1)[..., ::2],
    "reversed": lambda array: array[::-1].copy()[::-1],
    "big-endian": lambda array: array.astype(">f8"),
    "unaligned": unaligned,
    "float32": lambda array: array.astype(np.float32),
    "int8": lambda array: array.astype(np.int8),
    "list": np.ndarray.tolist,
}


@pytest.mark.parametrize("convert", LAYOUTS.values(), ids=LAYOUTS)
def test_any_layout_gives_the_same_model(points, convert):
    X, y = np.round(3 * points.X), np.round(points.y)
    weights = X[:, 0]
    model = raw().fit(convert(X), convert(y), convert(weights))
    assert_array_equal(model.predict(convert(X)), raw().fit(X, y, weights).predict(X))


def test_tables_bring_categories_dates_and_gaps(houses):
    X, y = houses.drop(columns="price"), houses["price"]
    model = OnlineKernelRegressor().fit(X[:300], y[:300])
    assert model.score(X[300:], y[300:]) > 0.98
    assert list(model.feature_names_in_) == list(X.columns)
    assert model.n_features_in_ == len(model.relevance_) == 4

    shuffled = houses[houses.columns[::-1]].rename(columns=str.upper)
    typed = X.astype({"side": "category", "area": "Float64", "garden": "boolean", "sold": str})
    for table in (shuffled, typed, pl.from_pandas(X), pa.Table.from_pandas(X)):
        assert_array_equal(model.predict(table), model.predict(X))
    from_polars = OnlineKernelRegressor().fit(pl.from_pandas(X[:300]), pl.from_pandas(y[:300]))
    assert_array_equal(from_polars.predict(X), model.predict(X))

    nothing = pd.DataFrame({name: [None] for name in X.columns})
    assert model.predict(nothing) == model.predict(nothing.assign(side="never seen"))
    for table, message in [
        (X.drop(columns="side"), 'the column "side" is missing'),
        (X.assign(area="large"), 'the column "area" must hold numbers'),
        (X.assign(area=np.inf), 'row 1 of "area" is infinite'),
        (np.zeros((2, 4)), "X must be a DataFrame with 'area'"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.predict(table)


def test_a_numeric_table_is_its_array(points):
    table = pd.DataFrame(points.X, columns=list("uvwxyz"))
    model = raw().fit(table, points.y)
    assert_array_equal(model.predict(table), raw().fit(points.X, points.y).predict(points.X))
    with pytest.warns(UserWarning, match="X has no column names"):
        assert_array_equal(model.predict(points.X), model.predict(table))


@pytest.mark.parametrize("label", [lambda at: f"nm{at}", float, int])
def test_the_names_of_columns_give_the_grid(curves, label):
    positions = 1000 - 2 * np.arange(80)
    table = pd.DataFrame(curves.X, columns=[label(at) for at in positions])
    model = OnlineFunctionalRegressor(raw=True).fit(table, curves.y)
    assert_array_equal(model.grid_, positions)
    assert_array_equal(model.predict(table.iloc[:, ::-1]), model.predict(table))
    with pytest.raises(ValueError, match="'batch' is not named for a position"):
        model.fit(table.assign(batch=1), curves.y)
    filled = table.copy()
    table.iloc[4, 1], filled.iloc[4, 1] = np.nan, (table.iloc[4, 0] + table.iloc[4, 2]) / 2
    with pytest.warns(Notice, match="interpolated 1 missing value"):
        assert_allclose(model.predict(table), model.predict(filled), rtol=1e-6)


def test_curves_with_no_positions_span_the_unit_interval(curves):
    for X in (curves.X, pd.DataFrame(curves.X)):
        model = OnlineFunctionalRegressor(raw=True).fit(X, curves.y)
        assert_allclose(model.grid_, np.linspace(0, 1, 80))


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"kernel": "rbf"}, "kernel: .*gaussian"),
        ({"length_scale": -1}, "length_scale: must be a finite number above 0, not -1"),
        ({"step": float("nan")}, "step: must be a finite number above 0, not NaN"),
        ({"step": "fast"}, "step: cannot be"),
        ({"epochs": 1.5}, "epochs: cannot be 1.5"),
        ({"budget": -3}, "budget: cannot be -3"),
        ({"average": "no"}, "average: must be True or False, or last, uniform"),
        ({"engine": "cuda"}, "engine: must be 'auto', 'gpu', 'cpu' or 'reference', not 'cuda'"),
        ({"precision": 64}, "precision: must be 'auto', 'f32' or 'f64', not 64"),
        ({"threads": -1}, "threads: must be None or from 1"),
        ({"landmarks": np.zeros((2, 3))}, "landmarks: must have 6 columns, not 3"),
    ],
)
def test_a_bad_parameter_is_named(points, parameters, message):
    with pytest.raises(ValueError, match=message):
        raw(**parameters).fit(points.X, points.y)


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_bad_rows_change_nothing(method):
    X, y, _ = lab.simulate("friedman,samples=5000,dim=3")
    model = raw().fit(X[:100], y[:100])
    before, broken = model.predict(X), X.copy()
    broken[4321, 1] = np.nan
    for arguments, error, message in [
        ((broken, y), ValueError, "row 4322, column 2: NaN is not a finite number"),
        ((X, y[1:]), ValueError, "X has 5000 rows, but y has 4999"),
        ((X, y, -np.ones(5000)), ValueError, "row 1, column 5: must not be negative"),
        ((X, y, np.where(np.arange(5000) < 3000, 1, 100)), FloatingPointError, "diverged at"),
    ]:
        with pytest.raises(error, match=message):
            getattr(model, method)(*arguments)
        assert model.samples_ == 100
        assert_array_equal(model.predict(X), before)


def test_bad_files_are_ordinary_errors(points, tmp_path):
    with pytest.raises(FileNotFoundError, match="absent"):
        load(tmp_path / "absent")
    with pytest.raises(FileNotFoundError, match="absent"):
        raw().fit(points.X, points.y).save(tmp_path / "absent" / "model")
    (tmp_path / "text").write_text("not a model")
    with pytest.raises(ValueError, match="not a usable model file"):
        load(tmp_path / "text")
