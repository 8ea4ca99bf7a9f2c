"""Trajectories that were computed literally in 50 digits, on every engine."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from kernstream import OnlineFunctionalRegressor, OnlineKernelRegressor

CASES = sorted((Path(__file__).parents[2] / "tests" / "golden").glob("*.json"))
ENGINES = [("reference", "f64"), ("cpu", "f32"), ("cpu", "f64"), ("gpu", "f32")]
TOLERANCE = {"f32": 2e-5, "f64": 1e-11}


def rms(values):
    return np.sqrt(np.mean(np.square(values)))


def test_all_cases_are_found():
    assert len(CASES) == 11


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
@pytest.mark.parametrize(("engine", "precision"), ENGINES)
@pytest.mark.parametrize("path", CASES, ids=lambda path: path.stem)
def test_trajectory(path, engine, precision, method):
    case, epsilon = json.loads(path.read_text()), TOLERANCE[precision]
    table = pd.read_csv(path.with_suffix(".csv"))
    X, y, has_curves = table.iloc[:, :-1], table.iloc[:, -1], case["kind"] == "curves"
    model = (OnlineFunctionalRegressor if has_curves else OnlineKernelRegressor)(
        raw=True,
        kernel=case["kernel"],
        length_scale=case["length_scale"],
        engine=engine,
        precision=precision,
        **case["schedule"],
    )
    getattr(model, method)(X if has_curves else X.to_numpy(), y)

    assert model.engine_.startswith(f"{engine}, {precision}")
    predictions = model.progressive_predictions_
    assert_allclose(predictions, case["predictions"], rtol=0, atol=epsilon * rms(y))
    final = model.slope_ if has_curves else model.predict(case["probes"])
    expected = case["final_slope" if has_curves else "final_at_probes"]
    assert_allclose(final, expected, rtol=0, atol=epsilon * rms(expected))
    assert_allclose(model.norm(), np.sqrt(case["final_norm_sq"]), rtol=epsilon)
