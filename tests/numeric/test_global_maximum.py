"""Data on which a search could stop short, at a lower peak, or where there is no maximum at all."""

from functools import cache

import numpy as np
import pytest
from exports import RUNNERS
from scipy import optimize, special, stats

import derive
from derive import DataError, NoEstimateError, SearchError

derived = cache(derive.estimate)
ETA, SPREADS = "b + dot(w, x[i])", "y[i] ~ Normal(mu, sigma[g[i]]^2)"
RANDOM = np.random.default_rng(0)
LONE = {"y": [*RANDOM.normal(size=40), 9.3], "g": [0] * 20 + [1] * 20 + [2]}
SLOPED = "y[i] ~ Normal(a + b*t[i], sigma[g[i]]^2)", LONE | {"t": RANDOM.normal(size=41).tolist()}
EXPOSED = [
    ("y[i] ~ Poisson(r*t[i])", {}),
    ("y[i] ~ Poisson(r[g[i]]*t[i])", {"g": [0, 0, 1]}),
    ("y[i] ~ Poisson(t[i]*exp(dot(w, x[i])))", {"x": [[1, 0], [1, 1], [0, 1]]}),
]


def estimate(model, **inputs):
    return derived(model).function()(**inputs)


@pytest.mark.parametrize("seed", range(4, 10))
def test_absolute_errors_with_an_l1_prior_reach_the_linear_programme(seed):
    random = np.random.default_rng(seed)
    x = random.normal(size=(30, 3))
    y = x[:, 0] + random.laplace(size=30)
    found = estimate(f"y[i] ~ Laplace({ETA}, 1); w[j] ~ Laplace(0, 0.7)", x=x, y=y)
    columns, costs = np.c_[np.ones(30), x, np.eye(30)], np.r_[0, [1 / 0.7] * 3, np.ones(30)]
    least = optimize.linprog(np.tile(costs, 2), A_eq=np.c_[columns, -columns], b_eq=y).fun
    assert abs(y - found["b"] - x @ found["w"]).sum() + abs(found["w"]).sum() / 0.7 == pytest.approx(least, rel=1e-9)


def test_a_cauchy_slope_beats_every_line_through_an_observation():
    x, y = np.random.default_rng(12).normal(size=(2, 40, 40)) * [[[1]], [[1000]]]
    found = estimate("y[i] ~ Cauchy(b*x[i], 1)", x=x, y=y)["b"]
    rivals = stats.cauchy.logpdf(y[:, None], (y / x)[:, :, None] * x[:, None]).sum(2)
    assert (stats.cauchy.logpdf(y, found[:, None] * x).sum(1) >= rivals.max(1) - 1e-9).all()


@pytest.mark.parametrize("seed", range(4))
def test_a_shared_mean_has_the_highest_peak_of_its_profile(seed):
    random = np.random.default_rng(seed)
    table = 3 * random.normal(size=5) + 10 ** random.uniform(-2, 0.5, 5) * random.normal(size=(4, 5))
    means = np.linspace(table.min(), table.max(), 20_001)
    best = means[np.log(((table - means[:, None, None]) ** 2).mean(1)).sum(1).argmin()]
    assert estimate(SPREADS, y=table.ravel(), g=np.arange(20) % 5)["mu"] == pytest.approx(best, abs=1e-3)
    assert estimate("y[i, j] ~ Normal(mu, sigma[j]^2)", y=table)["mu"] == pytest.approx(best, abs=1e-3)


@pytest.mark.parametrize(
    ("model", "inputs"),
    [
        (SPREADS, {"y": [0, 1, 5], "g": [0, 1, 2]}),
        (SPREADS, LONE),
        (f"{SPREADS}; mu ~ Normal(0, 4); estimate mu, sigma", LONE),
        ("y[i] ~ Logistic(mu, s[g[i]])", LONE),
        SLOPED,
    ],
)
def test_a_group_that_can_be_fitted_exactly_leaves_no_maximum(model, inputs):
    with pytest.raises(NoEstimateError, match="without bound|does not level off"):
        estimate(model, **inputs)


@pytest.mark.parametrize(("model", "inputs"), EXPOSED)
def test_an_exposure_of_zero_allows_only_a_count_of_zero(model, inputs):
    with pytest.raises(DataError, match=r"t\[0\] is 0 and y\[0\] is 1"):
        estimate(model, y=[1, 2, 1], t=[0, 1, 2], **inputs)
    rest = estimate(model, y=[2, 1], t=[1, 2], **{name: value[1:] for name, value in inputs.items()})
    for name, value in estimate(model, y=[0, 2, 1], t=[0, 1, 2], **inputs).items():
        assert value == pytest.approx(rest[name])


@pytest.mark.parametrize("language", ["python", "r"])
def test_exports_refuse_the_same_data(language, tmp_path, program):
    jobs = [(derived(model), [inputs | {"y": [1, 2, 1], "t": [0, 1, 2]}]) for model, inputs in EXPOSED]
    jobs += [(derived(model), [inputs]) for model, inputs in ((SPREADS, LONE), SLOPED)]
    messages = [str(message) for [message] in RUNNERS[language](jobs, tmp_path, program)]
    assert all("> 0 or y" in each for each in messages[:3]) and all("spread may be 0" in each for each in messages[3:])


def test_a_prior_with_heavy_tails_settles_collinear_columns():
    random = np.random.default_rng(1)
    x = random.normal(size=(20, 1)) * [1, 2, 0]
    y = 8 * x[:, 0] + random.normal(size=20)
    found = estimate(f"y[i] ~ Normal({ETA}, 1); w[j] ~ Cauchy(0, 1)", x=x, y=y)

    def depth(at):
        return ((y - at[0] - x @ at[1:]) ** 2).sum() / 2 + np.log1p(at[1:] ** 2).sum()

    least = min(optimize.minimize(depth, start).fun for start in 8 * np.eye(4))
    assert depth(np.append(found["b"], found["w"])) <= least + 1e-8


@pytest.mark.parametrize(("link", "prior"), [("sigmoid", "Normal(0, 0.01)"), ("Phi", "Normal(0, 1)")])
def test_one_class_leaves_a_free_intercept_without_a_maximum(link, prior):
    for x in np.random.default_rng(2).normal(size=(4, 3, 5)) / 10:
        with pytest.raises(NoEstimateError, match="only one occurs"):
            estimate(f"y[i] ~ Bernoulli({link}({ETA})); w[j] ~ {prior}", x=x, y=[1, 1, 1])


@pytest.mark.parametrize("seed", range(8))
def test_a_softmax_lasso_on_separated_classes_meets_the_conditions_for_a_minimum(seed):
    x = 10 * np.random.default_rng(seed).normal(3, 1, (30, 5))
    y = 1 * (x[:, 0] > x[:, 1])
    found = estimate("y[i] ~ Categorical(softmax(b + dot(W, x[i]))); W[k, j] ~ Laplace(0, 100)", x=x, y=y)
    errors = np.eye(2)[y] - special.softmax(found["b"] + x @ found["W"].T, 1)
    pull = 100 * errors.T @ x
    assert np.where(found["W"] == 0, abs(pull) - 1, abs(pull - np.sign(found["W"]))).max() < 1e-4
    assert abs(errors.sum(0)).max() < 1e-7


@pytest.mark.parametrize("whole", ["", "; integer c"])
@pytest.mark.parametrize(("law", "twin"), [("Normal({}, s^2)", stats.norm), ("Poisson({})", stats.poisson)])
def test_a_change_point_is_the_best_of_all_splits(law, twin, whole):
    random, t = np.random.default_rng(3), 1990 + 2 * np.arange(25)
    y = random.poisson(np.where(t > 2010, 4, 6), (3, 25))
    found = estimate(f"y[i] ~ {law.format('cases(a if t[i] <= c, b)')}{whole}", y=y, t=t)
    for row, a, c in zip(y, found["a"], found["c"], strict=True):
        fits = [np.where(t <= cut, row[t <= cut].mean(), row[t > cut].mean()) for cut in t[:-1]]
        best = np.argmax([(twin.logpdf if twin is stats.norm else twin.logpmf)(row, fit).sum() for fit in fits])
        assert (a, c) == pytest.approx((fits[best][0], t[best] + 1), 1e-9)


def test_a_hinge_beats_a_fine_grid():
    random = np.random.default_rng(4)
    t, y = random.uniform(0, 50, 30), random.normal(size=30)
    found = estimate("y[i] ~ Normal(a + b*max(t[i] - c, 0), s^2)", y=y, t=t)
    cuts = np.linspace(t.min(), t.max() - 0.01, 500)
    least = min(np.linalg.lstsq(np.c_[np.ones(30), np.maximum(t - c, 0)], y)[1][0] for c in cuts)
    assert 30 * found["s"] ** 2 <= least + 1e-9


@pytest.mark.parametrize("angle", ["w*t[i]", "t[i]*sqrt(w^2 + 1)"])
def test_one_bounded_unknown_is_searched_exhaustively(angle):
    random, grid = np.random.default_rng(5), np.linspace(0, 10, 100_001)
    t, y = random.uniform(0, 100, 5), random.uniform(-1, 1, 5)
    squares = ((y - np.sin(np.outer(grid if angle[0] == "w" else np.hypot(grid, 1), t))) ** 2).sum(1)
    found = estimate(f"y[i] ~ Normal(sin({angle}), 0.01); 0 <= w <= 10", y=y, t=t)
    assert found["w"] == pytest.approx(grid[squares.argmin()], abs=1e-3)


@pytest.mark.parametrize("mean", ["a*sin(w*t[i])", "5*sin(a*w*t[i]) + 5*cos((a^2 - w^2)*t[i])"])
def test_too_many_peaks_are_refused_and_not_called_no_estimate(mean):
    t, y = np.random.default_rng(6).uniform(0, 100, (2, 8)) * [[1], [0.1]]
    model = derived(f"y[i] ~ Normal({mean}, 1)")
    with pytest.raises(SearchError, match="too many peaks"):
        model.function()(y=y, t=t)
    assert np.isnan(model.function(on_error="nan")(y=y, t=t)["w"])


@pytest.mark.parametrize(
    ("model", "inputs", "cause"),
    [
        ("x[i] ~ Cauchy(m, s)", {"x": [1, 3]}, "flat"),
        ("x[i] ~ Cauchy(m, s)", {"x": [10.2, 10.2, 37, 37]}, "flat"),
        ("x[i] ~ pdf(a/s*(1 + x/s)^(-a - 1), x > 0); a > 0; s > 0", {"x": [2, 3, 4, 5]}, "endless"),
        ("y[i] ~ Normal(a*exp(-b*t[i]), s^2)", {"y": [-8, 3, 5, 3, -5, 1], "t": [9, 1, 4, 8, 2, 6]}, "endless"),
    ],
)
def test_a_level_profile_has_no_peak(model, inputs, cause):
    with pytest.raises(NoEstimateError) as caught:
        estimate(model, **inputs)
    assert caught.value.cause == cause


@pytest.mark.parametrize(
    "law",
    [
        "Normal(a/(1 + b/t[i]) + b, 1)",
        "Poisson(sqrt(a*t[i] + b*t[i]^2) + a)",
        "Binomial(12, 1/10 + 9/10*Phi(b*log(t[i]) - a))",
    ],
)
def test_a_covariate_of_zero_gives_the_limit(law):
    model, y, t = f"y[i] ~ {law}; a > 0; b > 0", [2, 4, 6, 7, 10, 11], [1, 2, 4, 8, 12]
    assert estimate(model, y=y, t=[0, *t]) == pytest.approx(estimate(model, y=y, t=[1e-30, *t]), rel=1e-6)


def test_a_sum_whose_terms_cancel_in_a_derivative():
    y, t = [0.2, 0.3, 0.5, 0.4, 0.7], np.arange(5.0)
    mean = "sigmoid(a + b*t[i])"
    found = estimate(f"y[i] ~ Beta(k*{mean}, k*(1 - {mean})); k > 0", y=y, t=t + 2000)

    def loss(point):
        shares = special.expit(point[0] + point[1] * t)
        return -stats.beta.logpdf(y, point[2] * shares, point[2] * (1 - shares)).sum()

    best = optimize.minimize(loss, [-1, 0.5, 30], method="Nelder-Mead").x
    assert [found["b"], found["k"]] == pytest.approx(best[1:], rel=1e-3)
