"""A table means the same by every route."""

import _thread
import os
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from river import ensemble, evaluate, metrics, preprocessing

from kernstream import OnlineKernelRegressor, load, merge

pytestmark = pytest.mark.filterwarnings("ignore::kernstream.Notice")


def raw():
    return OnlineKernelRegressor(raw=True, step=0.5, engine="cpu")


def random_table(seed):
    rng, rows = np.random.default_rng(seed), 120
    days = pd.to_timedelta(rng.integers(0, 900, rows), unit="D")
    table = pd.DataFrame(
        {
            "size": np.where(rng.random(rows) < 0.1, np.nan, rng.integers(0, 4000, rows) / 8),
            "town": rng.choice(["Lyon", "LYON", "Nice", "Orléans"], rows),
            "zip": rng.choice(["01234", "75001", "06000"], rows),
            "is_new": rng.random(rows) < 0.5,
            "sold": pd.Timestamp("2021-01-01") + days,
        }
    )
    price = table["size"].fillna(0) + 99 * (table.town == "Nice") + rng.integers(0, 9, rows)
    return table[rng.permutation(table.columns)].assign(price=price)


@pytest.mark.parametrize("seed", range(3))
def test_every_route_gives_the_same_model(seed, command, tmp_path):
    table = random_table(seed)
    X, y = table.drop(columns="price"), table.price
    table.to_csv(tmp_path / "clean", index=False)
    table.to_csv(tmp_path / "german", index=False, sep=";", decimal=",", date_format="%d.%m.%Y")
    table.to_csv(tmp_path / "american.gz", index=False, date_format="%m/%d/%Y")
    table.to_csv(tmp_path / "compact", index=False, sep="\t", date_format="%Y%m%d")
    table.to_parquet(tmp_path / "parquet")
    (tmp_path / "parts").mkdir()
    for part in range(12):
        table[10 * part : 10 * part + 10].to_parquet(tmp_path / "parts" / f"part.{part}.parquet")

    expected = OnlineKernelRegressor().fit(X, y).predict(X)
    for name in ["clean", "german", "american.gz", "compact", "parquet", "parts"]:
        command("fit", tmp_path / name, "--model", tmp_path / "model")
        assert_array_equal(load(tmp_path / "model").predict(X), expected, name)
    for frame in [pl.from_pandas(X), pa.table(X), X.astype({"sold": "datetime64[s]"})]:
        model = OnlineKernelRegressor().fit(frame, y.to_numpy())
        assert_array_equal(model.predict(X), expected)
    rows = [model.predict_one(row) for row in X[X.columns[::-1]].to_dict("records")]
    assert_allclose(rows, expected, atol=1e-4 * y.std())


def test_parquet_keeps_categories_of_integers_and_partition_keys(command, tmp_path):
    table = pd.DataFrame({"code": pd.Categorical([10, 20, 30] * 4), "year": [9, 10] * 6, "y": 1.0})
    table.to_parquet(tmp_path / "table", partition_cols=["year"])
    command("fit", tmp_path / "table", "--raw", "--model", tmp_path / "model")
    assert load(tmp_path / "model")._model.layout.columns == [
        ("year", "number"),
        ("code", "category"),
    ]


def test_masked_values_are_missing(points):
    X, y = points.X[:80], points.y[:80]
    hidden = np.ma.masked_equal(np.where(X > 0.9, -9999, X), -9999)
    gaps = np.where(X > 0.9, np.nan, X)
    expected = OnlineKernelRegressor().fit(gaps, y).predict(gaps)
    assert_array_equal(OnlineKernelRegressor().fit(hidden, y).predict(list(hidden)), expected)
    with pytest.raises(ValueError, match="row"):
        raw().fit(X, np.ma.masked_greater(y, 15))


def test_times_are_read_in_seconds_or_refused():
    hours = np.arange(40)
    model = raw().fit(pd.DataFrame({"wait": pd.to_timedelta(hours, unit="h")}), hours)
    spellings = [pd.Timedelta(days=1), np.timedelta64(24, "h"), np.timedelta64(1440, "m")]
    assert len({model.predict_one({"wait": wait}) for wait in spellings}) == 1
    assert model.predict_one({"wait": pd.NA}) == model.predict_one({"wait": None})
    for times in [hours.astype("datetime64[D]"), hours.astype("timedelta64[h]")]:
        with pytest.raises(ValueError, match="dates or durations"):
            raw().fit(times[:, None], hours)


@pytest.mark.parametrize("order", [[0, 1, 2], [2, 0, 1]])
def test_columns_targets_and_keys_are_matched_whatever_their_order(points, order):
    X = pd.DataFrame(points.X[:50, :3])
    Y = pd.DataFrame({"a": points.y[:50], "b": -points.y[:50]})
    model, twin = (raw().fit(X[order], Y) for _ in range(2))
    assert_array_equal(model.predict(X), model.predict(X[[1, 2, 0]]))
    assert model.score(X, Y[["b", "a"]]) == model.score(X, Y)
    assert_array_equal(
        model.partial_fit(X, Y[["b", "a"]]).predict(X), twin.partial_fit(X, Y).predict(X)
    )
    unnamed = raw().fit(X.to_numpy(), Y.a)
    expected = unnamed.predict([[0.9, 0.1, 0.5]])[0]
    for row in [{"a": 0.9, "b": 0.1, "c": 0.5}, {"c": 0.5, "a": 0.9, "b": 0.1}]:
        assert unnamed.predict_one(row) == expected
    assert unnamed.predict_one({2: 0.5, 0: 0.9, 1: 0.1}) == expected


def test_targets_keep_their_names_through_like_merge_and_single_rows(points):
    X, Y = points.X[:50], pd.DataFrame({"a": points.y[:50], "b": -points.y[:50]})
    swapped, first = Y[["b", "a"]], raw().fit(X, Y)
    assert raw().fit(X, swapped, like=first).score(X, Y) == first.score(X, Y)
    with pytest.raises(ValueError, match="targets"):
        merge([first, raw().fit(X, swapped)])
    one, other, row = raw(), raw(), {"x": 0.5}
    for model, second in [(one, Y), (other, swapped)]:
        model.learn_one(row, Y.iloc[0])
        model.learn_one(row, second.iloc[1])
    assert one.predict_one(row) == other.predict_one(row)


def test_a_list_in_a_cell_keeps_its_mask_and_its_unit():
    model = raw().fit(pd.DataFrame({"l": [[0.1, 0.5], [0.9, 0.2]]}), [1.0, 2.0])
    expected = model.predict_one({"l": [np.nan, 0.5]})
    for items in [np.ma.masked_less([-999, 0.5], 0), np.array(["NaT", 500], "timedelta64[ms]")]:
        assert model.predict_one({"l": items}) == expected


@pytest.mark.parametrize("rows", [200, 2000])
def test_an_interrupted_partial_fit_keeps_no_row(rows):
    X = np.random.default_rng(0).random((40_000 + rows, 64))
    model = raw().fit(X[:40_000], X[:40_000, 0])
    with pytest.raises(KeyboardInterrupt):
        threading.Timer(0.02, _thread.interrupt_main).start()
        for calls in range(100):
            assert model.samples_ == 40_000 + rows * calls
            model.partial_fit(X[40_000:], X[40_000:, 0])
    assert model.samples_ == 40_000 + rows * calls


def test_threads_may_predict_single_rows_at_once(points):
    table = pd.DataFrame(points.X[:100], columns=list("abcdef"))
    row = table.iloc[0].to_dict()
    for model in [raw().fit, OnlineKernelRegressor().partial_fit]:
        fitted = model(table, points.y[:100])
        with ThreadPoolExecutor(4) as pool:
            assert len(set(pool.map(fitted.predict_one, [row] * 200))) == 1


@pytest.mark.skipif(sys.platform != "linux", reason="it counts threads in /proc")
def test_a_worker_keeps_to_its_share_of_the_cores():
    def new_threads(estimator):
        before = len(os.listdir("/proc/self/task"))
        estimator.fit([[1.0], [2.0]], [1.0, 2.0])
        time.sleep(0.2)
        return len(os.listdir("/proc/self/task")) - before

    with joblib.parallel_config("loky", inner_max_num_threads=1):
        assert joblib.Parallel(2)([joblib.delayed(new_threads)(raw())]) == [1]


def test_river_can_clone_bag_and_measure_it(points):
    pairs = zip(points.X[:20].tolist(), points.y[:20], strict=True)
    rows = [(dict(zip("abcdef", x, strict=True)), y) for x, y in pairs]
    for model in [
        (preprocessing.StandardScaler() | raw()).clone(),
        ensemble.BaggingRegressor(raw(), 2, seed=0),
        raw(),
    ]:
        steps = evaluate.iter_progressive_val_score(
            rows, model, metrics.MAE(), measure_memory=True, step=20
        )
        assert next(steps)["Memory"] > 0
    clone = model.clone({"step": 0.25})
    assert (clone.step, clone.predict_one(rows[0][0])) == (0.25, 0.0)


def test_saving_spares_a_file_that_is_no_model(points, tmp_path):
    (tmp_path / "data.csv").write_text("x,y\n1,2\n")
    with pytest.raises(OSError, match="not overwritten"):
        raw().fit(points.X, points.y).save(tmp_path / "data.csv")
    assert (tmp_path / "data.csv").read_text() == "x,y\n1,2\n"
