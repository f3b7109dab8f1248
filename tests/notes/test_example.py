"""The worked example and its figures."""

import numpy as np
import pytest
import sympy as sp
from case_files import cases_in
from scipy import stats

import derive
from derive.errors import CheckError, DataError
from derive.notes.example import Example
from derive.notes.figures.objective import heights
from derive.notes.numerals import decimal
from derive.notes.render import render

COIN = "x[i] ~ Bernoulli(theta); theta ~ Beta(beta_1, beta_0)"
CASES = cases_in("textbook_models")


def example(model, **data):
    return render(derive.estimate(model), "text", data=data).partition("\nExample\n")[2]


@pytest.mark.parametrize("data", [{"x": [1, 1, 1]}, {"alpha_1": 3, "alpha_0": 0}])
def test_three_heads(data):
    text = example(COIN, **data, beta_1=2, beta_0=2)
    assert "= (3 + 2 − 1)/((3 + 2 − 1) + (0 + 2 − 1)) = 4/5 = 0.8\n" in text
    assert text.endswith("MLE = 1\n")


@pytest.mark.parametrize("case", [c for c in CASES if c["kind"] == "closed"][1::2], ids=lambda case: case["id"])
def test_the_numbers_shown_are_the_expected_ones(case):
    derivation = getattr(derive, case["method"])(case["model"])
    for trial in (trial for trial in case["trials"] if isinstance(trial.get("expect"), dict)):
        worked = Example(derivation, trial["inputs"])
        assert worked.steps()[1:]
        for name, expected in trial["expect"].items():
            shown = float(worked.numbers.known[worked.tagged(sp.Symbol(name))])
            low, high = expected if isinstance(expected, list) else (expected, expected)
            assert shown == pytest.approx(np.clip(shown, low, high), rel=1e-6, abs=1e-9)


def test_a_formula_that_disagrees_with_the_function_is_withheld(monkeypatch):
    derivation = derive.mle("x[i] ~ Poisson(rate)")
    monkeypatch.setattr(Example, "estimate", lambda self, unknown: 2.1)
    with pytest.raises(CheckError):
        render(derivation, "text", data={"x": [1, 2, 3]})


def test_rounded_numbers_are_not_called_equal():
    assert "≈ −3/(−2.7726) ≈ 1.082" in example("x[i] ~ pdf(a * x^(a - 1), 0 < x < 1); a > 0", x=[0.5, 0.5, 0.25])


def test_a_large_number_keeps_its_decimals():
    assert decimal(sp.Rational(30000001, 3))[1].args[0].name == "10000000.33"


def test_the_mle_beside_a_map_keeps_what_was_known():
    text = example("x[i] ~ Normal(mu, sigma^2); mu ~ Normal(0, 1)", x=[1, 2], sigma=1)
    assert text.partition("Without the prior")[2].count("MLE") == 1


def test_a_long_sample_is_not_listed():
    assert "x with 100000 values" in example("x[i] ~ Normal(mu, sigma^2)", x=np.linspace(0, 1, 100_000))


def test_a_batch_is_refused():
    with pytest.raises(DataError, match="one data set"):
        example("x[i] ~ Poisson(rate)", x=[[1, 2], [3, 4]])


def test_the_plotted_curves_are_scipys():
    worked = Example(derive.map(COIN), {"x": [1, 1, 0, 1], "beta_1": 2, "beta_0": 5})
    grid = np.linspace(0.1, 0.9, 9)
    points = {sp.Symbol("theta"): grid}
    curves = {
        (5, 6): heights(worked, points),
        (2, 5): heights(worked, points, True),
        (4, 2): heights(worked.mle, points),
    }
    for shapes, curve in curves.items():
        assert np.ptp(curve - stats.beta.logpdf(grid, *shapes)) < 1e-12


@pytest.mark.parametrize(
    ("model", "data", "figures"),
    [
        (COIN, {"x": [1, 1, 1], "beta_1": 2, "beta_0": 2}, ["fit", "growth", "posterior"]),
        ("x[i] ~ Normal(mu, sigma^2)", {"x": [1.2, 0.7, 3.1]}, ["contours", "fit"]),
        ("y[i] ~ Normal(w*x[i], 1)", {"x": [1, 2, 3], "y": [1, 2, 2]}, ["likelihood", "regression"]),
    ],
)
def test_figures_are_written_beside_markdown(model, data, figures, tmp_path):
    derive.estimate(model).save(tmp_path / "week 1.md", data=data, figures=True)
    files = sorted(tmp_path.glob("*.png"))
    assert [file.name for file in files] == [f"week-1-{name}.png" for name in figures]
    for file in files:
        assert f"]({file.name})" in (tmp_path / "week 1.md").read_text("utf-8")
        assert file.read_bytes().startswith(b"\x89PNG")
