"""The contract of `d.function()`: its inputs, its errors, its digits and its memory."""

import tracemalloc
from fractions import Fraction

import numpy as np
import pytest
from peers import derived
from scipy import special, stats

from derive.errors import DataError, ModelError, NoEstimateError, SearchError
from derive.numeric.compiler import kernels

NORMAL = "x[i] ~ Normal(mu, sigma^2)"
COIN = "x[i] ~ Bernoulli(p)"
GAMMA = "x[i] ~ Gamma(a, b)"
LAPLACE = "x[i] ~ Laplace(m, s)"
LINE = "y[i] ~ Normal(a + b*t[i], s^2)"
PLANE = "y[i] ~ Normal(a + b*t[i] + c*u[i], s^2)"
KNOWN_SPREAD = "x[i] ~ Normal(mu, sigma^2); mu ~ Normal(0, 1)"
STEPS = np.arange(6)


def estimate(model, on_error="raise", **inputs):
    return derived(model).function(on_error=on_error)(**inputs)


def positive(shape):
    return np.random.default_rng(0).gamma(3, 2, shape)


@pytest.mark.parametrize(
    ("model", "inputs", "words"),
    [
        (NORMAL, {"x": [[1], [2], [3]]}, "column of shape"),
        (NORMAL, {"x": []}, "empty"),
        (NORMAL, {"x": ["1", "2"]}, "real numbers only"),
        (NORMAL, {"x": [1, None, 2]}, r"x\[1\] is nan"),
        (NORMAL, {"x": [1, np.inf, -np.inf]}, r"x\[1\] is inf"),
        (NORMAL, {"x": np.ma.masked_equal([1, 2, 9], 9)}, r"x\[2\] is nan"),
        (NORMAL, {"x": np.r_[np.ones(2_000_000, "f4"), np.nan]}, r"x\[2000000\] is nan"),
        (NORMAL, {"x": [1, 2], "mu": 0}, "mu is sought"),
        (NORMAL, {"x": [1, 2], "y": 0}, "does not use 'y'"),
        (NORMAL, {}, "missing x"),
        (LINE, {"y": [1, 2, 4], "t": [1, 2]}, "lengths differ"),
        (GAMMA, {"x": [[1, 2], [3, -1]]}, r"data set 1 .* x\[1\] is -1"),
        (COIN, {"x": [1, 0.5]}, "whole number"),
        (COIN, {"x": [1, 0], "alpha_1": 1}, "not both"),
        (COIN, {"alpha_1": 1.5, "alpha_0": 1}, "no data have these statistics"),
        (COIN, {"alpha_1": -1, "alpha_0": 4}, "no data have these statistics"),
        (COIN, {"alpha_1": 3, "alpha_0": 1, "n": 7}, "no data have these statistics"),
        (GAMMA, {"n": 4, "x_bar": 2, "sum_log_x": 5}, "no data have these statistics"),
        (KNOWN_SPREAD, {"x": [1, 2], "sigma^2": 4}, "give sigma, its square root"),
        (KNOWN_SPREAD, {"x": [1, 2, 3], "sigma": [1, 2, 1]}, "a value for each observation"),
    ],
)
def test_bad_input_is_refused_with_its_cause(model, inputs, words):
    with pytest.raises(DataError, match=words):
        estimate(model, **inputs)


@pytest.mark.parametrize(
    ("model", "inputs"),
    [
        *((f"x[i] ~ {law}", {"x": [value] * count})
          for law in ("Normal(m, s^2)", "LogNormal(m, s^2)", "Pareto(m, a)", "InverseGaussian(m, k)")
          for value, count in ((0.1, 7), (1e9 / 3, 1000), (1 + 1e-7, 70_001))),
        (LINE, {"t": STEPS, "y": 1e6 + 0.1 * STEPS}),
        (LINE, {"t": 1e6 + 0.1 * STEPS, "y": 0.3 * STEPS}),
        (LINE, {"t": [0.1] * 3, "y": [1, 3, 2]}),
        (PLANE, {"t": STEPS, "u": 100 + 0.3 * STEPS, "y": STEPS % 2}),
    ],
)  # fmt: skip
def test_rounding_does_not_pass_for_spread(model, inputs):
    with pytest.raises(NoEstimateError):
        estimate(model, **inputs)


@pytest.mark.parametrize("x", [1e200 * (1 + STEPS), 1e-200 * (1 + STEPS), 1e15 + STEPS])
def test_data_beyond_floating_point_are_not_said_to_have_no_estimate(x):
    with pytest.raises(SearchError, match="there may be one"):
        estimate(NORMAL, x=x)


def test_errors_name_what_is_at_fault():
    with pytest.raises(DataError) as bad:
        estimate(GAMMA, x=[1, 2, -1])
    with pytest.raises(NoEstimateError) as none:
        estimate(NORMAL, x=[3, 3])
    assert (bad.value.name, bad.value.row, none.value.name, none.value.cause) == ("x", 2, "sigma", "unbounded")


def test_large_covariates_are_not_taken_for_rounding():
    assert estimate(LINE, t=1e15 * np.arange(4), y=[1, 3, 2, 5])["b"] == pytest.approx(1.1e-15, 1e-9, abs=0)


def test_statistics_give_what_the_data_give():
    x = positive(20)
    assert estimate(GAMMA, n=20, x_bar=x.mean(), sum_log_x=np.log(x).sum()) == pytest.approx(estimate(GAMMA, x=x))
    assert estimate(COIN, alpha_1=49, alpha_0=0) == {"p": 1}
    assert list(estimate(COIN, alpha_1=[3, 1], alpha_0=1)["p"]) == [0.75, 0.5]


@pytest.mark.parametrize("model", [NORMAL, LAPLACE, GAMMA, "x[i] ~ Pareto(m, a)", "x[i] ~ Weibull(k, s)"])
@pytest.mark.parametrize("shape", [(1, 5), (1500, 50), (2, 70_000)])
def test_a_batch_gives_what_a_loop_gives(model, shape):
    x, function = positive(shape), derived(model).function()
    together = function(x=x)
    for row in (0, len(x) // 2, len(x) - 1):
        assert {name: values[row] for name, values in together.items()} == pytest.approx(function(x=x[row]), 1e-7)


@pytest.mark.parametrize("model", [NORMAL, GAMMA, "x[i] ~ Logistic(m, s)"])
def test_a_failed_data_set_lets_the_others_through(model):
    x = [[1, 2, 4], [2, 2, 2], [1, np.nan, 3], [5, 1, 1]]
    for name, values in estimate(model, "nan", x=x).items():
        assert values == pytest.approx([estimate(model, "nan", x=row)[name] for row in x], nan_ok=True)
        assert list(np.isnan(values)) == [False, True, True, False]


@pytest.mark.parametrize("n", [1001, 100_001])
def test_a_far_centre_costs_no_digits(n):
    x = 1e7 + 0.2 + 0.1 * (np.arange(n) % 3 - 1)
    values, counts = np.unique(x, return_counts=True)
    mean, square = (sum(Fraction(v) ** k * int(c) for v, c in zip(values, counts, strict=True)) / n for k in (1, 2))
    found = estimate(NORMAL, x=x)
    assert found["mu"] == pytest.approx(float(mean), 1e-15)
    assert found["sigma"] ** 2 == pytest.approx(float(square - mean**2), 1e-12)


def test_the_quadratic_formula_does_not_cancel():
    assert estimate("x[i] ~ Normal(v, v)", x=[1e-9, 2e-9, 3e-9])["v"] == pytest.approx(14e-18 / 3, 1e-12, abs=0)


@pytest.mark.parametrize("n", [100, 100_000])
@pytest.mark.parametrize("kind", ["int8", "uint16", "int64", "float16", "float32"])
def test_narrow_types_neither_overflow_nor_lose_digits(kind, n):
    x = (
        np.random.default_rng(0).uniform(0.5, 1, n)
        * min(float((np.iinfo if "int" in kind else np.finfo)(kind).max), 1e18)
    ).astype(kind)
    exact = x.astype(float)
    assert estimate(NORMAL, x=x) == pytest.approx({"mu": exact.mean(), "sigma": exact.std()}, 1e-13)
    assert estimate("x[i] ~ Gumbel(m, s)", x=x) == pytest.approx(estimate("x[i] ~ Gumbel(m, s)", x=exact))


@pytest.mark.parametrize("kind", ["int32", "float32", "float64"])
@pytest.mark.parametrize("model", [NORMAL, GAMMA, "x[i] ~ Poisson(r)"])
def test_sums_take_little_memory_beyond_the_input(model, kind):
    x, function = (1 + np.arange(3_000_000) % 7).astype(kind), derived(model).function()
    function(x=x[:9])
    tracemalloc.start()
    function(x=x)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2_000_000


@pytest.mark.parametrize("x", [positive(300_000), positive(300_001), positive(300_000).round(), np.arange(300_000) % 2])
def test_the_median_of_a_long_sample_is_exact(x):
    assert estimate(LAPLACE, x=x)["m"] == np.median(x)


def test_a_report_may_be_infinite_at_an_edge():
    assert estimate(f"{COIN}; report odds = p/(1 - p)", x=[1, 1, 1]) == {"p": 1, "odds": np.inf}


@pytest.mark.parametrize(("c", "rate"), [(1, 2 / 7), (-1, 2 / 3)])
def test_a_known_number_may_choose_between_data_and_a_constant(c, rate):
    model = "x[i] ~ Exponential(r*cases(t[i] if c > 0, 1)); known c"
    assert estimate(model, x=[1, 2], t=[1, 3], c=c)["r"] == pytest.approx(rate)


def test_the_index_itself_may_be_a_covariate():
    assert estimate("y[i] ~ Normal(b*i, 1)", y=[1, 2, 3.3])["b"] == pytest.approx(14.9 / 14)


@pytest.mark.parametrize("shape", [(4096,), (5001,), (100, 50)])
@pytest.mark.parametrize("scale", [1e-200, 1e-12, 1, 1e12, 1e30, 1e305])
@np.errstate(over="ignore")
def test_logarithms_summed_through_products_keep_their_digits(shape, scale):
    x = scale * positive(shape)
    assert np.ravel(kernels.log_total(x)) == pytest.approx(np.log(x).sum(-1), 1e-13, abs=0)
    assert np.ravel(kernels.log_total(x, 1)) == pytest.approx(np.log1p(x).sum(-1), 1e-13, abs=0)


def test_trigamma_agrees_with_scipy():
    z = np.geomspace(1e-9, 1e12, 200)
    assert kernels.trigamma(z) == pytest.approx(special.polygamma(1, z), 1e-13, abs=0)


class TestDask:
    @pytest.fixture
    def chunked(self, monkeypatch):
        """Splits an array; the result refuses to be gathered whole."""
        array = pytest.importorskip("dask.array")
        gather = array.Array.__array__

        def guarded(self, *args, **options):
            assert self.size < 9000, "the data were gathered"
            return gather(self, *args, **options)

        monkeypatch.setattr(array.Array, "__array__", guarded)
        return array.from_array

    @pytest.mark.parametrize("model", [NORMAL, LAPLACE, GAMMA, "x[i] ~ Uniform(a, b)", "x[i] ~ Logistic(m, s)"])
    @pytest.mark.parametrize(("shape", "chunks"), [((200_000,), 70_000), ((3, 4001), (2, 3000))])
    def test_chunks_give_what_the_whole_gives(self, chunked, model, shape, chunks):
        x = positive(shape).astype("float32")
        for name, value in estimate(model, x=chunked(x, chunks)).items():
            assert value == pytest.approx(estimate(model, x=x)[name], 1e-8)

    def test_arrays_need_not_be_chunked_alike(self, chunked):
        t, y = positive((2, 9000))
        assert estimate(LINE, t=chunked(t, 4000), y=chunked(y, 2500))["b"] == pytest.approx(stats.linregress(t, y)[0])
        assert estimate(LINE, t=t, y=chunked(y, 2500)) == pytest.approx(estimate(LINE, t=t, y=y))

    def test_a_filtered_array_has_its_length_counted(self, chunked):
        x = positive(9000) - 5
        lazy = chunked(np.sort(x), 1000)
        assert estimate(LAPLACE, x=lazy[lazy < 0]) == pytest.approx(estimate(LAPLACE, x=x[x < 0]))

    def test_a_bad_value_is_named(self, chunked):
        with pytest.raises(DataError, match=r"x\[3\] is -2"):
            estimate(GAMMA, x=chunked(np.array([1, 2, 3, -2]), 2))


def test_a_typed_density_is_tested_at_the_estimate_beside_arrays_too(monkeypatch):
    monkeypatch.setattr("derive.model.settling.checked_densities", lambda model: model)  # as if no sample had shown it
    function = derived("x[i] ~ pdf(exp(-(x[i] - dot(w, u[i]))^2/2)/sqrt(2*pi), -50 < x[i] < 50)").function()
    assert function(x=[1, 3], u=[[1], [1]])["w"] == pytest.approx([2])
    with pytest.raises(ModelError, match="mass"):
        function(x=[48, 49], u=[[1], [1]])
