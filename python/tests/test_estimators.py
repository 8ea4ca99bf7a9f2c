"""Learning, streaming and what a fitted estimator tells."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from kernstream import Notice, OnlineFunctionalRegressor, OnlineKernelRegressor, lab, merge


def raw(**parameters):
    return OnlineKernelRegressor(**{"raw": True, "step": 0.5} | parameters)


def feed(model, X, y, chunk):
    starts = range(0, len(y), chunk)
    parts = [
        model.partial_fit(X[i : i + chunk], y[i : i + chunk]).progressive_predictions_
        for i in starts
    ]
    return np.concatenate(parts)


def test_intervals_cover_new_rows():
    X, y, _ = lab.simulate("friedman,samples=5000,dim=6")
    model = OnlineKernelRegressor().fit(X[:1000], y[:1000])
    prediction, lower, upper = model.predict_interval(X[1000:], 0.8)
    assert_array_equal(prediction, model.predict(X[1000:]))
    assert np.mean((lower <= y[1000:]) & (y[1000:] <= upper)) == pytest.approx(0.8, abs=0.07)
    assert model.relevance_.argmin() == 5


def test_progressive_predictions_give_the_progressive_error(points):
    model = OnlineKernelRegressor().fit(points.X, points.y)
    assert_array_equal(np.sort(model.progressive_targets_), np.sort(points.y))
    errors = model.progressive_predictions_ - model.progressive_targets_
    assert np.sqrt(np.mean(errors**2)) == pytest.approx(model.progressive_rmse_)
    assert model.learning_curve_[-1]["held_out_rmse"] < model.progressive_rmse_


def test_several_targets_are_learned_as_each_is_alone(points):
    Y = np.column_stack([points.y, points.X[:, 0]])
    both = raw(precision="f64").fit(points.X, Y)
    assert both.progressive_predictions_.shape == both.predict_interval(points.X).upper.shape
    for target in range(2):
        alone = raw(precision="f64").fit(points.X, Y[:, target])
        assert_allclose(both.predict(points.X)[:, target], alone.predict(points.X), atol=1e-10)
        assert both.norm()[target] == pytest.approx(alone.norm())
    assert raw().fit(points.X, Y[:, :1]).predict(points.X).shape == (600, 1)


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_a_weight_multiplies_the_step(points, method):
    X, y, keep = points.X, points.y, np.arange(600) % 3 > 0
    weighted = getattr(raw(precision="f64"), method)(X, y, sample_weight=0.5 * keep)
    without = raw(step=0.25, precision="f64").fit(X[keep], y[keep])
    assert_allclose(weighted.predict(X), without.predict(X), atol=1e-10)


def test_lists_run_as_lanes(points):
    model = raw(step=np.array([1e-4, 0.5, 50])).fit(points.X, points.y)
    assert [lane["progressive_rmse"] is None for lane in model.lanes_] == [False, False, True]
    assert model.chosen_["step"] == 0.5


def test_a_budget_or_landmarks_bound_the_support(points):
    model = raw(budget=50).fit(points.X, points.y)
    assert (model.support_size_, model.is_approximate_, model.samples_) == (50, True, 600)
    model = raw(landmarks=points.X[:20]).fit(points.X, points.y)
    assert model.support_size_ == 20
    assert_array_equal(model.chosen_["landmarks"], points.X[:20])


@pytest.mark.parametrize("chunk", [1, 7, 250])
def test_a_stream_does_not_depend_on_its_chunks(points, chunk):
    whole, chunked = OnlineKernelRegressor(warm_up=200), OnlineKernelRegressor(warm_up=200)
    assert_array_equal(feed(chunked, *points[:2], chunk), feed(whole, *points[:2], 600))
    assert_array_equal(chunked.predict(points.X), whole.predict(points.X))


@pytest.mark.parametrize("cut", [100, 300])
def test_predicting_and_pickling_leave_a_stream_as_it_was(points, cut):
    X, y, _ = points
    broken = OnlineKernelRegressor(warm_up=200).partial_fit(X[:cut], y[:cut])
    assert broken.score(X[cut:], y[cut:]) > 0.5
    broken = pickle.loads(pickle.dumps(broken)).partial_fit(X[cut:], y[cut:])
    unbroken = OnlineKernelRegressor(warm_up=200).partial_fit(X, y)
    assert_array_equal(broken.predict(X), unbroken.predict(X))


def test_a_fitted_estimator_goes_on_learning(points):
    X, y, _ = points
    model = pickle.loads(pickle.dumps(raw().fit(X[:63], y[:63]))).partial_fit(X[63:], y[63:])
    assert_array_equal(model.predict(X), raw().fit(X, y).predict(X))


def test_results_do_not_depend_on_threads_or_on_how_rows_are_cut():
    X, y, _ = lab.simulate("friedman,samples=9000,dim=4")
    one, three = raw(threads=1).fit(X, y), raw(threads=3).partial_fit(X, y)
    assert_array_equal(one.progressive_predictions_, three.progressive_predictions_)
    parts = [three.predict(part) for part in np.split(X, [1, 100, 5000])]
    assert_array_equal(one.predict(X), np.concatenate(parts))


def test_the_engine_may_change_after_a_fit(points):
    model = raw(engine="gpu").fit(points.X, points.y)
    on_gpu = model.predict(points.X)
    copy = pickle.loads(pickle.dumps(model))
    assert copy._model.engine == "cpu, f32", "unpickling must not need a GPU"
    assert copy.engine_.startswith("gpu")
    assert copy.set_params(engine="reference").engine_ == "reference, f64"
    assert_allclose(copy.predict(points.X), on_gpu, atol=1e-3)


@pytest.mark.parametrize("parameters", [{}, {"raw": True}])
def test_the_slope_gives_the_predictions(curves, parameters):
    X, y, grid = curves
    model = OnlineFunctionalRegressor(grid=grid, precision="f64", **parameters)
    for targets in (y, np.column_stack([y, 5 - y])):
        model.fit(X, targets)
        by_hand = model.intercept_ + (X * model.grid_weights_) @ model.slope_.T
        assert_allclose(model.predict(X), by_hand, atol=1e-8)


def test_a_nonlinear_model_of_curves_has_no_slope(curves):
    model = OnlineFunctionalRegressor(nonlinear=True).fit(curves.X, curves.y)
    assert model.support_size_ == 400
    assert not hasattr(model, "slope_")


def test_curves_on_a_plane():
    pixels = np.indices((3, 4)).reshape(2, -1).T
    X = np.random.default_rng(0).normal(size=(300, 12))
    y = X @ pixels[:, 1]
    model = OnlineFunctionalRegressor(grid=pixels, grid_weights=np.ones(12)).fit(X, y)
    assert_array_equal(model.grid_, pixels)
    assert_allclose(model.slope_, pixels[:, 1], atol=0.1)


def test_merging_averages_by_rows(points):
    X, y, _ = points
    start = OnlineKernelRegressor(precision="f64").fit(X[:200], y[:200])
    shards = [start.unlearned().partial_fit(X[i], y[i]) for i in (slice(150), slice(150, 600))]
    merged = merge(shards)
    assert (start.samples_, merged.samples_) == (200, 600)
    assert_allclose(merged.predict(X), (shards[0].predict(X) + 3 * shards[1].predict(X)) / 4)
    assert merge(shards, budget=40).support_size_ == 40
    with pytest.raises(ValueError, match="model 2 has another kernel or scaling"):
        merge([merged, raw().fit(X, y)])


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_notices_are_warnings_that_name_parameters(curves, method):
    model = OnlineFunctionalRegressor(raw=True, step=0.1, budget=10)
    with pytest.warns(Notice, match="`budget` and `landmarks` have no effect") as caught:
        getattr(model, method)(curves.X, curves.y)
    assert [warning.filename for warning in caught] == [__file__]
