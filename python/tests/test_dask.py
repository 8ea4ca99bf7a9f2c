"""Dask, on a real cluster of two worker processes."""

import os
import signal

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import root_mean_squared_error

import kernstream.dask
from kernstream import OnlineFunctionalRegressor, OnlineKernelRegressor, lab, merge


@pytest.fixture(scope="module")
def client():
    cluster = LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0", "dashboard": False},
    )
    with cluster, Client(cluster, set_as_default=False) as client:
        yield client


@pytest.fixture(autouse=True)
def on_this_thread():
    with dask.config.set(scheduler="synchronous"):
        yield


def test_a_killed_worker_changes_nothing_and_merging_costs_little(client, tmp_path):
    X, y, _ = lab.simulate("friedman,samples=45000,dim=8")
    (X, X_test), (y, y_test) = np.split(X, [40_000]), np.split(y, [40_000])
    estimator, obituary = OnlineKernelRegressor(threads=1), tmp_path / "killed"

    class KilledOnce(OnlineKernelRegressor):
        """Kills the worker that first learns the last partition, and whatever that one held."""

        def partial_fit(self, X, y, sample_weight=None):
            super().partial_fit(X, y, sample_weight)
            if y[-1] == last_target and not obituary.exists():
                obituary.write_text(str(os.getpid()))
                os.kill(os.getpid(), signal.SIGKILL)
            return self

    last_target, workers = y[-1], set(client.run(os.getpid).values())
    parts = da.from_array(X, chunks=(10_000, 8)), da.from_array(y, chunks=10_000)
    with dask.config.set(scheduler=client):
        merged = kernstream.dask.fit(KilledOnce(threads=1), *parts)
    assert len(workers) == 2 and int(obituary.read_text()) in workers

    assert merged.samples_ == 40_000
    undisturbed = kernstream.dask.fit(estimator, *parts)
    assert_array_equal(merged.predict(X_test), undisturbed.predict(X_test))
    ours, single = (
        root_mean_squared_error(y_test, model.predict(X_test))
        for model in (merged, estimator.partial_fit(X, y))
    )
    print(f"test RMSE: {ours:.4f} merged, {single:.4f} single")
    assert ours < 1.1 * single


def test_replicates_spread_over_workers(client):
    study = lab.Study([lab.theorem(3, "curves")], samples=300, replicates=8, exact_samples=300)
    with dask.config.set(scheduler=client):
        spread = kernstream.dask.run(study, shares=3)
    assert spread["replicates"] == 8
    expected = study.run()["cases"][0]["trajectories"]
    assert_allclose(spread["cases"][0]["trajectories"], expected, rtol=1e-5)


def test_a_dataframe_with_an_empty_partition(houses):
    table = dd.from_pandas(houses.assign(row=range(400), weight=1.0), npartitions=4)
    table = table[(table.row < 200) | (table.row >= 300)]
    X, y = table[["area", "side", "garden", "sold"]], table.price
    model = kernstream.dask.fit(OnlineKernelRegressor(budget=120), X, y, table.weight)
    assert (model.samples_, model.support_size_) == (300, 120)
    assert model.score(houses[200:300], houses.price[200:300]) > 0.8


def test_a_shard_learns_consecutive_partitions_with_a_fitted_estimators_choices(curves):
    X, y, _ = curves
    tuned = OnlineFunctionalRegressor().fit(X, y)
    parts = da.from_array(X, chunks=(100, 30)), da.from_array(y, chunks=100)
    halves = [tuned.unlearned().partial_fit(X[i], y[i]) for i in (slice(200), slice(200, 400))]
    assert_array_equal(kernstream.dask.fit(tuned, *parts, shards=2).slope_, merge(halves).slope_)


def test_bad_input_is_named(points):
    X, model = da.from_array(points.X, chunks=(300, 6)), OnlineKernelRegressor(raw=True)
    with pytest.raises(TypeError, match="y must be a Dask array or DataFrame, not ndarray"):
        kernstream.dask.fit(model, X, points.y)
    with pytest.raises(ValueError, match="the 2 partitions that X has"):
        kernstream.dask.fit(model, X, da.from_array(points.y, chunks=200))
