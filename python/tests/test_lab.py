"""The rate experiments."""

import io
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from kernstream import Notice, OnlineFunctionalRegressor, OnlineKernelRegressor, lab, load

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
        (lambda: lab.case("spline", step=1, decay=2), "decay: is no parameter"),
        (lambda: lab.case("curves", noise=1.0), "as in 'curves,noise=1.0'"),
        (lambda: lab.case("curves"), "one of schedule, step and steps"),
        (lambda: lab.case("curves", step=1, eigenvalues=np.eye(3)), r"eigenvalues.*\(3, 3\)"),
        (lambda: lab.case("curves,modes=64", step=1, eigenvalues=[1] * 256), "256 .* modes=64"),
        (lambda: lab.case("linear", step=1, momentum="adam=1"), "momentum: must be B or"),
        (lambda: lab.simulate("nothing"), "is not built in"),
        (lambda: lab.Study(lab.theorems(), delta=2).run(), "delta"),
        (lambda: lab.Study(lab.theorems(), sizes=[5, 3]).run(), "sizes: must be"),
        (lambda: lab.Study().run(), "there is no case"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_the_example_draws_its_figure_and_resumes(tmp_path):
    example = Path(__file__).parents[1] / "examples/own_study.py"
    assert len(example.read_text().splitlines()) < 40
    runs = [
        subprocess.run([sys.executable, example], cwd=tmp_path, capture_output=True, text=True)
        for _ in range(2)
    ]
    assert "100%" in runs[0].stderr and "resuming from" in runs[1].stderr, runs[0].stderr
    assert (tmp_path / "own_study.pdf").read_bytes().startswith(b"%PDF")


def test_the_scaling_example_finds_its_exponent_and_opens_the_page(tmp_path):
    example = Path(__file__).parents[1] / "examples/scaling_law.py"
    code = example.read_text()
    page = (Path(__file__).parents[2] / "docs/laboratory.md").read_text()
    assert len(code.splitlines()) < 30 and code.split("\n\n", 1)[1] in page
    said = subprocess.check_output([sys.executable, example], cwd=tmp_path, text=True)
    # The error is M^-1/2 + n^-1/3, whose least at a given nM falls with the exponent 1/5.
    assert float(said.rsplit("^-")[1]) == pytest.approx(0.2, abs=0.02)
    assert (tmp_path / "scaling_law.svg").stat().st_size > 0


def test_batches_momentum_and_sweeps_are_the_commands(command):
    flags = ["--samples", 300, "--replicates", 6, "--exact-samples", 1000, "--json", "--along"]
    flags += ["--problem", "linear", "--eigenvalues", "j^-3", "--steps", "c/sqrt(j)", "--batch", 4]
    flags += ["--momentum", "nesterov=0.5", "--vary", "c=0.01..4:5"]
    theirs = json.loads(command("rates", *flags))["cases"]
    algorithm = {"steps": "c/sqrt(j)", "batch": 4, "momentum": "nesterov=0.5"}
    for vary in ["c=0.01..4:5", {"c": (0.01, 4, 5)}]:
        case = lab.case("linear", eigenvalues="j^-3", vary=vary, **algorithm)
        report = lab.Study([case], along=True, **SMALL).run()
        assert json.loads(json.dumps(report["cases"])) == theirs
    assert len(lab.figures(report)) == 4


def test_functions_of_the_horizon_give_batches_and_momentum():
    cases = [
        lab.case("linear", step=0.1, batch=np.sqrt, momentum=lambda n: 1 - 10 / n),
        lab.case("linear", step=0.1, batch="sqrt(n)", momentum="1 - 10/n"),
    ]
    study = lab.Study(cases, sizes=[20, 50], replicates=0, exact_samples=0)
    ours, theirs = (found["exact"] for found in study.run()["cases"])
    assert ours == theirs and len(ours) == 2


def test_support_and_coefficients_give_the_predictions_of_a_tangent_kernel():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 3))
    X /= np.linalg.norm(X, axis=1, keepdims=True)
    formula = "(2 * dot * (pi - acos(dot)) + sin(acos(dot))) / (2 * pi)"
    model = OnlineKernelRegressor(raw=True, kernel=formula, step=0.5, precision="f64")
    model.fit(X[:150], np.abs(X[:150, 0]))
    dots = X[150:] @ model.support_.T
    gram = (2 * dots * (np.pi - np.arccos(dots)) + np.sqrt(1 - dots**2)) / (2 * np.pi)
    np.testing.assert_allclose(gram @ model.coefficients_, model.predict(X[150:]), atol=1e-10)


@pytest.mark.filterwarnings("ignore::kernstream.Notice")
def test_an_interrupted_study_resumes_to_the_same_report(tmp_path):
    case = lab.case("curves", steps=lambda n: n**-0.3, average="uniform")
    study = lab.Study([case], samples=10**6, replicates=16, exact_samples=0)
    shares = []

    def interrupt(share):
        if share > 0:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        study.run(resume=tmp_path / "c", progress=interrupt)
    assert study.run(resume=tmp_path / "c", progress=shares.append) == study.run()
    assert 0 < shares[0] < shares[-1] == 1


def line(rng, t):
    X = rng.uniform(-1, 1, (len(t), 2))
    return X, X @ [1.0, -2.0]


def slope_error(predict, steps):
    return np.sum((predict(np.eye(2)) - [1, -2]) ** 2)


def test_a_sampler_of_ones_own():
    case = lab.sampled(line, slope_error, kernel="dot", dim=2, step=0.5, passes=2)
    found = lab.Study([case], sizes=[3, 100], replicates=8).run()["cases"][0]
    assert found["simulated"][0]["error"] > 0.1 > 1e-9 > found["simulated_error"]
    assert len({errors[0] for errors in found["trajectories"]}) == 8


@pytest.mark.parametrize(
    ("sample", "error", "message"),
    [
        (lambda rng, t: 1 / 0, slope_error, "replicate 0, samples 1 to 1024: ZeroDivisionError"),
        (lambda rng, t: (np.c_[t, t], np.where(t == 7, np.nan, 0)), slope_error, "row 7, column 3"),
        (line, lambda predict, steps: np.nan, "after 100 steps: it gave NaN"),
    ],
)
def test_a_samplers_fault_is_placed(sample, error, message):
    with pytest.raises(ValueError, match=message):
        lab.Study([lab.sampled(sample, error, dim=2, step=0.5)], sizes=[100], replicates=2).run()


def test_an_array_of_steps_is_not_taken_for_lanes_unnoticed(points):
    with pytest.raises(ValueError, match="give a sequence as steps"):
        lab.case("spline", step=np.ones(200))
    with pytest.warns(Notice, match="its 200 values run side by side"):
        OnlineKernelRegressor(raw=True, step=np.linspace(1, 0.1, 200)).fit(points.X, points.y)


def test_a_formula_a_matrix_and_an_average_reach_the_estimators(points, curves, tmp_path):
    model = OnlineKernelRegressor(raw=True, kernel="1 / (1 + r^2)", average="tail=0.5")
    model.fit(points.X, points.y).save(tmp_path / "m")
    loaded = load(tmp_path / "m")
    assert (loaded.kernel, loaded.average) == ("1 / (1 + r^2)", "tail=0.5")
    np.testing.assert_array_equal(loaded.predict(points.X), model.predict(points.X))

    gram = np.exp(-np.abs(curves.grid[:, None] - curves.grid))
    slopes = [
        OnlineFunctionalRegressor(raw=True, **kernel).fit(curves.X, curves.y).slope_
        for kernel in ({"gram": gram}, {"kernel": "laplace", "length_scale": 1})
    ]
    np.testing.assert_allclose(*slopes, atol=1e-5)
