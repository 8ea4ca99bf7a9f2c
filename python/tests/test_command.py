"""Models cross between Python and the command."""

import io

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from kernstream import OnlineFunctionalRegressor, OnlineKernelRegressor, load


@pytest.fixture
def predict(command, tmp_path):
    def run(model, table, *flags, header=True):
        table.to_csv(tmp_path / "new.csv", index=False, header=header)
        output = command("predict", model, tmp_path / "new.csv", *flags)
        return pd.read_csv(io.StringIO(output))

    return run


@pytest.fixture
def spectra(curves):
    return pd.DataFrame(curves.X, columns=[f"nm{850 + 2 * i}" for i in range(80)]).assign(
        y=curves.y
    )


def test_the_command_reads_a_model_of_a_table(houses, predict, tmp_path):
    model = OnlineKernelRegressor().fit(houses.drop(columns="price"), houses["price"])
    model.save(tmp_path / "model")
    theirs = predict(tmp_path / "model", houses[houses.columns[::-1]], "--interval", 0.9)
    assert_array_equal(theirs, np.column_stack(model.predict_interval(houses, 0.9)))


@pytest.mark.parametrize("header", [True, False])
def test_the_command_reads_a_model_of_an_array(points, curves, predict, tmp_path, header):
    for model, (X, y, _) in [
        (OnlineKernelRegressor(raw=True), points),
        (OnlineFunctionalRegressor(), curves),
    ]:
        model.fit(X, y).save(tmp_path / "model")
        table = pd.DataFrame(X).add_prefix("input")
        theirs = predict(tmp_path / "model", table, header=header)
        assert_array_equal(theirs["prediction"], model.predict(X))


def test_the_command_fills_gaps_on_a_descending_grid(spectra, predict, tmp_path):
    X = spectra.iloc[:, 79::-1].copy()
    model = OnlineFunctionalRegressor(precision="f64").fit(X, spectra["y"])
    model.save(tmp_path / "model")
    theirs = predict(tmp_path / "model", X.assign(nm900=np.nan), "--precision", "f64")
    filled = X.assign(nm900=(X["nm898"] + X["nm902"]) / 2)
    assert_allclose(theirs["prediction"], model.predict(filled), atol=1e-9)


@pytest.mark.parametrize(
    ("name", "flags", "kind"),
    [("houses", [], OnlineKernelRegressor), ("spectra", ["--curves"], OnlineFunctionalRegressor)],
)
def test_python_reads_the_commands_model_and_has_its_defaults(
    name, flags, kind, request, command, predict, tmp_path
):
    request.getfixturevalue(name).to_csv(tmp_path / "train.csv", index=False)
    command("fit", tmp_path / "train.csv", "--model", tmp_path / "model", *flags)
    table = pd.read_csv(tmp_path / "train.csv")
    model = load(tmp_path / "model")
    assert type(model) is kind
    assert_array_equal(model.predict(table), predict(tmp_path / "model", table)["prediction"])

    table = request.getfixturevalue(name)
    X, y = table.iloc[:, :-1], table.iloc[:, -1]
    ours = kind().fit(X, y)
    assert ours.chosen_["kernel"] == model.chosen_["kernel"] == model.kernel
    assert_allclose(ours.predict(X), model.predict(X), atol=1e-4 * y.std())

    model.partial_fit(X, y).save(tmp_path / "model")
    assert_array_equal(model.predict(X), predict(tmp_path / "model", X)["prediction"])
