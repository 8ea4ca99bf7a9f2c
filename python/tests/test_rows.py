"""A row at a time."""

import pickle
from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import pytest

from kernstream import Notice, OnlineKernelRegressor, lab


def shop(count):
    rng, start = np.random.default_rng(0), datetime(2024, 1, 1)
    for hour in range(count):
        place, size = "abc"[rng.integers(3 if hour > count / 2 else 2)], rng.random()
        sales = 3 * np.sin(2 * np.pi * hour / 24) + {"a": 0, "b": 2, "c": -4}[place] + 2 * size
        row = {"time": start + timedelta(hours=hour), "place": place, "size": size}
        yield row, sales + 0.2 * rng.normal()


def test_river_scores_the_estimator():
    model = OnlineKernelRegressor(warm_up=300, budget=256)
    from river import evaluate, metrics

    X, y, _ = lab.simulate("friedman,samples=1500,dim=5")
    rows = [(dict(enumerate(x)), target) for x, target in zip(X, y, strict=True)]
    assert evaluate.progressive_val_score(rows, model, metrics.RMSE()).get() < 0.45 * y.std()
    with pytest.raises(ValueError, match="not compatible"):
        evaluate.progressive_val_score(rows, model, metrics.Accuracy())


@pytest.mark.filterwarnings("ignore::kernstream.Notice")
def test_dicts_give_the_answers_of_a_table_and_learn_a_new_level():
    rows, targets = zip(*shop(2400), strict=True)
    table = OnlineKernelRegressor(warm_up=400).partial_fit(pd.DataFrame(rows), targets)
    model, answers, learned = OnlineKernelRegressor(warm_up=400), [], []
    for number, (row, target) in enumerate(zip(rows, targets, strict=True)):
        answers.append(model.predict_one(row))
        model.learn_one(row, target)
        learned.extend(model.progressive_predictions_)
        if number in (100, 1000):
            model = pickle.loads(pickle.dumps(model))
    assert learned == list(table.progressive_predictions_)
    # They differ on a level's first row, and where learning first brings the means up to date.
    assert np.count_nonzero(np.abs(np.subtract(answers, learned))[400:] > 1e-3) <= 1 + 2000 // 256
    errors = np.subtract(answers, targets)
    assert errors[200:400].std() < 0.5 * np.std(targets)
    assert errors[-400:].std() < 0.4
    assert model.predict(pd.DataFrame(rows[-1:]))[0] == model.predict_one(rows[-1])


def test_partial_fit_takes_one_row_with_text_and_later_levels():
    model = OnlineKernelRegressor(warm_up=30)
    for number in range(400):
        place = "abc"[number % (2 if number < 100 else 3)]
        model.partial_fit(pd.DataFrame({"place": [place]}), [float(ord(place))])
    predictions = model.predict(pd.DataFrame({"place": list("abc")}))
    assert predictions == pytest.approx([97, 98, 99], abs=0.15)


def test_rows_may_lack_columns_and_bad_ones_change_nothing():
    model = OnlineKernelRegressor()
    assert model.predict_one({"a": 1}) == 0
    model.learn_one({"a": 1, "b": "x"}, 2.0)
    model.learn_one({"a": None}, 4.0)
    with pytest.warns(Notice, match='left out "c"'):
        assert model.predict_one({"b": "y", "c": 1}) == 3
    for row, target, words in [
        ({"a": "?!"}, 1, '"a"'),
        ({"a": 1}, np.nan, "NaN"),
        ({"z": 1}, 1, "none"),
    ]:
        with pytest.raises(ValueError, match=words):
            model.learn_one(row, target)
    with pytest.raises(TypeError, match="must map"):
        model.learn_one([1, "x"], 1)
    assert model.samples_ == 2


@pytest.mark.filterwarnings("ignore::kernstream.Notice")
@pytest.mark.parametrize("by_id", [False, True])
def test_intervals_hold_when_labels_come_late(by_id):
    rng = np.random.default_rng(0)
    x, level = rng.normal(size=(2, 2000))
    for row in range(1, 2000):
        level[row] += 0.98 * level[row - 1]
    X, y = np.c_[np.arange(2000), x], 2 * x + level
    model = OnlineKernelRegressor(budget=128, warm_up=500, delay=0 if by_id else 20)
    model.partial_fit(X[:500], y[:500])
    covered = []
    for row in range(500, 2000):
        _, lower, upper = model.predict_interval(X[[row]], 0.9, ids=[row] if by_id else None)
        covered.append(lower[0] <= y[row] <= upper[0])
        if (due := row - 20) >= 500:
            model.partial_fit(X[[due]], y[[due]], ids=[due] if by_id else None)
    assert 0.85 < np.mean(covered[300:]) < 0.96
