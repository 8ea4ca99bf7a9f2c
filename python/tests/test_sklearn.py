"""The estimators inside scikit-learn."""

import doctest

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from kernstream import OnlineFunctionalRegressor, OnlineKernelRegressor, _regressors, lab

EXPECTED_FAILURES = {
    "check_sample_weight_equivalence_on_dense_data": (
        "The result depends on the order of the rows, which the check shuffles; and one step of "
        "twice the size is not two steps, as the second would see the first."
    )
}


@parametrize_with_checks(
    [OnlineKernelRegressor(), OnlineFunctionalRegressor()],
    expected_failed_checks=lambda _: EXPECTED_FAILURES,
)
def test_estimator_checks(estimator, check):
    check(estimator)


def test_a_grid_search_over_a_pipeline_in_two_processes(points):
    pipeline = make_pipeline(StandardScaler(), OnlineKernelRegressor(raw=True, step=1.0))
    grid = {"onlinekernelregressor__length_scale": [0.01, 2.0]}
    parallel, serial = (
        GridSearchCV(pipeline, grid, cv=2, n_jobs=n_jobs).fit(points.X, points.y)
        for n_jobs in (2, 1)
    )
    assert parallel.best_params_ == {"onlinekernelregressor__length_scale": 2.0}
    assert parallel.best_score_ > 0.5
    assert parallel.best_score_ == serial.best_score_


def test_a_grid_search_over_curves_in_two_processes(curves):
    pipeline = make_pipeline(OnlineFunctionalRegressor(grid=curves.grid, raw=True))
    grid = {"onlinefunctionalregressor__step": [1e-6, 0.2]}
    search = GridSearchCV(pipeline, grid, cv=2, n_jobs=2).fit(curves.X, curves.y)
    assert search.best_params_ == {"onlinefunctionalregressor__step": 0.2}


def test_every_setting_of_the_crate_is_a_parameter(points):
    settings = OnlineKernelRegressor(raw=True).fit(points.X, points.y)._model.chosen
    parameters = OnlineKernelRegressor().get_params() | OnlineFunctionalRegressor().get_params()
    assert parameters.keys() - settings.keys() == {
        "delay",
        "engine",
        "precision",
        "threads",
        "adapter",
        "grid",
        "grid_weights",
    }
    assert settings.keys() <= parameters.keys()


def test_the_chosen_parameters_reproduce_a_fit(points):
    tuned = OnlineKernelRegressor().fit(points.X, points.y)
    again = clone(tuned).set_params(**tuned.chosen_).fit(points.X, points.y)
    np.testing.assert_array_equal(again.predict(points.X), tuned.predict(points.X))


@pytest.mark.parametrize("module", [_regressors, lab])
def test_the_examples_in_docstrings(module):
    results = doctest.testmod(module)
    assert results.attempted and not results.failed
