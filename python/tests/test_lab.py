"""The rate experiments."""

import io
import json

import numpy as np
import pytest

from kernstream import lab

SMALL = {"samples": 300, "replicates": 6, "exact_samples": 1000}


def test_a_report_is_the_commands(command):
    flags = ["--samples", 300, "--replicates", 6, "--exact-samples", 1000, "--json"]
    theirs = json.loads(command("rates", "--theorem", "C,3", *flags))
    del theirs["engine"]
    cases = [case for case in lab.theorems() if case["theorem"] in ("C", "3")]
    assert json.loads(json.dumps(lab.Study(cases, **SMALL).run())) == theirs


def test_the_rows_of_a_problem_are_the_commands(command):
    problem = "curves,samples=5000,grid=70,seed=3"
    X, y, grid = lab.simulate(problem)
    header, rows = command("simulate", problem).split("\n", 1)
    np.testing.assert_array_equal(np.loadtxt(io.StringIO(rows), delimiter=","), np.c_[X, y])
    assert list(map(float, header.split(",")[:-1])) == list(grid)


def test_shares_merge_into_the_whole():
    study = lab.Study([lab.case("spline", step=0.1, step_decay=0.5, norm="rkhs")], **SMALL)
    assert study.shares(4) == [range(0, 1), range(1, 3), range(3, 4), range(4, 6)]
    runs = [study.simulate(share) for share in study.shares(4)]
    merged, whole = study.report(runs[::-1])["cases"][0], study.run()["cases"][0]
    np.testing.assert_allclose(merged["trajectories"], whole["trajectories"], rtol=1e-5)
    with pytest.raises(ValueError, match="replicate 0 was run twice"):
        study.report([runs[0], runs[0]])


def test_the_other_topics():
    study = lab.Study([lab.case("spline", "C,r=0.5")], **SMALL)
    report = study.run()
    counts = [len(lab.figures(report, topic)) for topic in ("errors", "quantiles", "path")]
    assert counts == [1, 2, 1]
    assert study.decompose()[0]["identity_gap"] < 1e-10
    assert len(study.phase_transition()) == 2
    assert "λ > 0" in {case["label"] for case in lab.saturation()}
    assert "decaying λ" in {case["label"] for case in lab.decaying_reg()}


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: lab.theorem("B", "curves"), "theorem: B needs points"),
        (lambda: lab.case("spline", step=1, decay=2), "either a schedule, or step"),
        (lambda: lab.simulate("nothing"), "is not built in"),
        (lambda: lab.Study(lab.theorems(), delta=2).run(), "delta"),
        (lambda: lab.Study(lab.theorems(), sizes=[5, 3]).run(), "sizes: must be"),
        (lambda: lab.Study().run(), "there is no case"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
