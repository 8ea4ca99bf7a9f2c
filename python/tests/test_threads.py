"""The GIL, Ctrl-C and forks."""

import _thread
import multiprocessing
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from kernstream import OnlineKernelRegressor, lab


def raw(**parameters):
    return OnlineKernelRegressor(raw=True, step=0.5, engine="cpu", **parameters)


@pytest.fixture(scope="module")
def many():
    """Rows that would take minutes to learn."""
    X = np.random.default_rng(0).random((2_000_000, 2))
    return X, X[:, 0]


def interrupt(call):
    """Ctrl-C comes from a thread, which can only run if `call` releases the GIL."""
    timer = threading.Timer(0.3, _thread.interrupt_main)
    timer.start()
    try:
        with pytest.raises(KeyboardInterrupt):
            call()
    finally:
        timer.cancel()


@pytest.mark.filterwarnings("ignore::kernstream.Notice")
@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_ctrl_c_stops_learning_and_changes_nothing(many, method):
    X, y = many
    model = raw().fit(X[:100], y[:100])
    before = model.predict(X[:100])
    interrupt(lambda: getattr(model, method)(X, y))
    assert model.samples_ == 100
    assert_array_equal(model.predict(X[:100]), before)


def test_ctrl_c_stops_predicting(many):
    X, y = many
    model = raw().fit(X[:30_000], y[:30_000])
    interrupt(lambda: model.predict(X))


def test_ctrl_c_stops_a_study():
    interrupt(lab.Study(lab.theorems()[4:] * 500, samples=3000, engine="cpu").run)


def test_threads_share_a_model(points):
    model = raw().fit(points.X, points.y)
    with ThreadPoolExecutor(4) as pool:
        for predictions in pool.map(model.predict, [points.X] * 32):
            assert_array_equal(predictions, model.predict(points.X))


def predict_after_fitting(X, y):
    return raw().fit(X, y).predict(X)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_process_does_not_wait_for_its_parents_threads(points):
    ours = predict_after_fitting(points.X, points.y)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert_array_equal(pool.apply_async(predict_after_fitting, points[:2]).get(30), ours)


def fit_on_the_gpu(X, y):
    return OnlineKernelRegressor(raw=True, step=0.5, engine="gpu").fit(X, y).samples_


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_process_is_refused_its_parents_gpu(points):
    fit_on_the_gpu(points.X, points.y)
    with (
        multiprocessing.get_context("fork").Pool(1) as pool,
        pytest.raises(RuntimeError, match="before this process was forked"),
    ):
        pool.apply_async(fit_on_the_gpu, points[:2]).get(30)
