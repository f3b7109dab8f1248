"""Estimators of numbers, run in each language and compared with `d.function()`."""

import math
from functools import cache

import numpy as np
import pytest
from case_files import cases_in
from exports import RUNNERS, agree, plain, query
from scipy import special, stats

import derive
from derive.cli import main

CASES = {case["id"]: case for case in cases_in("textbook_models")}
CLOSED = [
    "bernoulli",
    "binomial-sample",
    "normal",
    "pareto-known-minimum",
    "normal-sd-equals-mean-any-sign",
    "linkage-table",
    "coin-likelihood",
    "map-lasso-slope",
    "simple-linear-regression",
    "signal-over-background",
    "ordered-means",
    "binomial-unknown-trials",
    "laplace-both",
]
NUMERIC = ["gamma-both", "cauchy-location-multimodal", "least-absolute-slope", "censored-normal"]
WORDS = ("must", "needs", "empty", "no estimate", "the search failed", "no finite value")
X = [0.8, 2.3, 1.1, 0.4, 3.6]
HOSTILE = '# */ /* """ \'; DROP TABLE data; -- ${x} ??/ </script> \u202e \\'
EXTRAS = {
    "x[i] ~ Gamma(k, rate=r); integer k": [{"x": X}],
    "x[i] ~ Gamma(k, rate=r); k in {1, 2, 5}": [{"x": X}],
    "y[i] ~ Bernoulli(sigmoid(a + b*x[i]))": [{"x": X, "y": [1, 0, 0, 0, 1]}, {"x": X, "y": [0, 1, 0, 0, 1]}],
    "x[i] ~ VonMises(0, k)": [{"x": [0.2, -0.4, 0.9]}, {"x": [0.02, -0.04, 0.09]}],
    "x[i] ~ Truncated(Poisson(rate), lower=c)": [{"x": [3, 5, 2, 4], "c": 2}],
    "k ~ Binomial(N, p); p in {0, 0.5, 1}": [{"k": k, "N": 3} for k in (0, 1, 3, 4)],
    "x[i] ~ Normal(mu, sigma^2)": [{"x": [0.1] * 3000}, {"x": [1e9 + each for each in X]}],
    f"order[i] ~ Normal(lambda*T[i] + gamma, np^2) {HOSTILE}\nknown gamma, np": [
        {"order": X, "T": X[::-1], "gamma": 1, "np": 2}
    ],
    "größe[i] ~ Gamma(select, rate=长度); known select": [{"größe": X, "select": 2}],
    "NULL[i] ~ Binomial(n, p); report P = 2*p": [{"NULL": [1, 0, 2], "n": 3}],
    "class[i] ~ Logistic(int, task*point); known task, point": [{"class": X, "task": 1, "point": 2}],
    "function[i] ~ Exponential(rate*lambda); known lambda": [{"function": X, "lambda": 2}],
}


def spoiled(inputs, thorough):
    """The same inputs with one fault, or at an edge."""
    for name, value in inputs.items():
        for bad in (math.nan, math.inf, -1.5, 0) if thorough else (math.nan,):
            yield inputs | {name: [*value[:-1], bad] if isinstance(value, list) else bad}
        if isinstance(value, list) and thorough:
            yield from (inputs | {name: [same] * len(value)} for same in (value[0], 0, 1))
    yield {name: [] if isinstance(value, list) else value for name, value in inputs.items()}


@cache
def jobs():
    found = [(derive.estimate(model), trials) for model, trials in EXTRAS.items()]
    for name in CLOSED + NUMERIC:
        trials = [trial["inputs"] for trial in CASES[name]["trials"]]
        found.append((derive.estimate(CASES[name]["model"]), [*trials, *spoiled(trials[0], name in CLOSED)]))
    return [(d, trials, [outcome(f, inputs) for inputs in trials]) for d, trials in found for f in [d.function()]]


def outcome(f, inputs):
    try:
        return f(**inputs)
    except derive.DataError as error:
        return error


@pytest.mark.parametrize("language", RUNNERS)
def test_each_language_agrees_with_the_function(language, tmp_path, program):
    chosen = [job for job in jobs() if language != "sql" or job[0].kind == "closed"]
    results = RUNNERS[language]([job[:2] for job in chosen], tmp_path, program)
    for (d, trials, wanted), found in zip(chosen, results, strict=True):
        for inputs, want, got in zip(trials, wanted, found, strict=True):
            if isinstance(want, dict):
                assert isinstance(got, dict), (d, inputs, got)
                tolerance = 1e-10 if d.kind == "closed" else 1e-6
                assert list(got.values()) == pytest.approx(list(want.values()), rel=tolerance, abs=1e-12), (d, inputs)
                assert language == "sql" or list(got) == list(want)
            else:
                assert isinstance(got, str), (d, inputs, got)
                is_established = isinstance(want, derive.NoEstimateError)
                assert got.startswith("no estimate") <= is_established, (d, inputs, got)
                assert got.startswith(("no estimate", "the search failed")) >= is_established, (d, inputs, got)
                assert any(word in got for word in WORDS), (d, inputs, got)


@pytest.mark.parametrize("language", RUNNERS)
def test_special_functions_agree_with_scipy(language, tmp_path, program):
    d = derive.mle("x[i] ~ Normal(z, 1); report p = Phi(z); report g = Gamma(abs(z)); report s = sigmoid(z)")
    points = [-30, -9.2, -8.9, -2.5, -1e-3, 0.3, 1.5, 7, 36]
    (found,) = RUNNERS[language]([(d, [{"x": [z]} for z in points])], tmp_path, program)
    for z, got in zip(points, found, strict=True):
        want = {"z": z, "p": special.ndtr(z), "g": special.gamma(abs(z)), "s": special.expit(z)}
        assert got == pytest.approx(want, rel=1e-12, abs=0)


@pytest.mark.parametrize("language", ["python", "c", "sql"])
def test_statistics_stand_in_for_the_data(language, tmp_path, program):
    trials = [{"alpha_1": 3, "alpha_0": 1}, {"alpha_1": 3, "alpha_0": -1}]
    job = (derive.mle("x[i] ~ Bernoulli(p)"), trials)
    ((good, bad),) = RUNNERS[language]([job], tmp_path, program, statistics=["alpha_1", "alpha_0"])
    assert good == {"p": 0.75}
    assert bad.startswith("no data have these statistics")


def named(count):
    return " + ".join(["a", *(f"{b}*{x}[i]" for b, x in zip("bcdefg", "uvwxzt"[: count - 1], strict=False))])


@cache
def long_predictors():
    """They are solved in matrix form. Five coefficients also have formulas, and more are found by a search."""
    random = np.random.default_rng(3)
    models = (f"y[i] ~ Normal({named(5)}, 1)", f"y[i] ~ Normal({named(7)}, s^2)", f"y[i] ~ Poisson(exp({named(5)}))")
    columns = {name: random.normal(size=40) for name in "uvwxzt"} | {"y": random.poisson(3, 40)}
    return [(d, [plain({name: columns[name] for name in d.model.inputs})]) for d in map(derive.mle, models)]


@pytest.mark.parametrize("language", RUNNERS)
def test_many_named_coefficients(language, tmp_path, program):
    chosen = long_predictors()[: 1 if language == "sql" else None]
    agree(chosen, RUNNERS[language](chosen, tmp_path, program), rtol=1e-6)


def test_many_named_coefficients_from_statistics_or_in_sql():
    (five, _), (seven, _), _ = long_predictors()
    statistics = list(five.scalar.statistics)
    assert f"{statistics[0]}: a statistic" in five.code("c", statistics=statistics)
    with pytest.raises(derive.UnsupportedError, match="needs matrix algebra"):
        seven.code("sql")


def test_the_highest_of_many_peaks_is_found(tmp_path, program):
    random = np.random.default_rng(1)
    samples = random.normal(size=(30, 2, 20)) * [[1], [300]]
    job = (derive.mle("y[i] ~ Cauchy(b*x[i], 1)"), [{"x": x.tolist(), "y": y.tolist()} for x, y in samples])
    for (x, y), found in zip(samples, RUNNERS["javascript"]([job], tmp_path, program)[0], strict=True):
        slopes = ((y + np.linspace(-1, 1, 201)[:, None]) / x).reshape(-1, 1)
        assert stats.cauchy.logpdf(y - found["b"] * x).sum() >= stats.cauchy.logpdf(y - slopes * x).sum(1).max() - 1e-9


def test_an_export_agrees_with_the_function_or_refuses(tmp_path, program):
    random, t = np.random.default_rng(5), np.arange(2001.0, 2021)
    clusters = [{"x": (random.choice([-8, 0, 9], n) + random.normal(size=n)).tolist()} for n in (2, 3, 5, 9, 12, 30)]
    counts = [{"t": t.tolist(), "y": random.poisson(np.exp((t - 2005) / 8)).tolist()} for _ in range(12)]
    jobs = [
        (derive.mle("x[i] ~ Cauchy(m, 0.1); -30 <= m <= 30"), clusters),
        (derive.mle("x[i] ~ pdf(0.3*exp(-(x - a)^2/2) + 0.7*exp(-(x - b)^2/2))"), clusters),
        (derive.mle("y[i] ~ Poisson(exp(a + b*t[i] + c*t[i]^2))"), counts),
    ]
    results = RUNNERS["javascript"](jobs, tmp_path, program)
    for (d, trials), found in zip(jobs, results, strict=True):
        for inputs, got in zip(trials, found, strict=True):
            if isinstance(got, dict):
                assert got == pytest.approx(d.function()(**inputs), rel=1e-4)
            else:
                assert got.startswith("the search failed")
    assert "same height" in results[0][0] and all(isinstance(got, dict) for got in results[0][1:])


def test_a_point_far_out_on_a_rising_ridge_is_not_a_peak():
    with pytest.raises(ValueError, match=r"^the search failed"):
        loaded("x[i] ~ Truncated(Normal(m, s^2), lower=0)")(x=[0.1, 0.2, 0.1, 0.5, 9])


def test_rounding_is_not_taken_for_collinear_covariates():
    t = np.arange(2001.0, 2021)
    with pytest.raises(ValueError, match=r"^the computation failed: the covariates"):
        loaded("y[i] ~ Normal(a + b*t[i] + c*t[i]^2 + e*t[i]^3, 1)")(t=t, y=np.sin(t))


def test_scales_that_collapse(tmp_path, program):
    """Student's t has a spike at each observation, which is passed over. A scale that levels off at 0 is no peak."""
    x = [1828.0891, -137.5218, -941.9036, -296.5064, -66.8035]
    free, level = derive.mle("x[i] ~ StudentT(nu, mu, s)"), derive.mle("x[i] ~ StudentT(0.5, mu, s)")
    jobs = [(free, [{"x": x}]), (level, [{"x": [-1.3211, -0.2949, -1.0384]}])]
    [found], [message] = RUNNERS["javascript"](jobs, tmp_path, program)
    assert found == pytest.approx(free.function()(x=x))
    assert message.startswith("the search failed")


@pytest.mark.parametrize("language", ["python", "r", "c"])
def test_an_integral_for_each_observation(language, tmp_path, program):
    seen, times = [1, 1, 0, 1, 0], [1e5 * each for each in X]
    gamma = derive.mle("x[i] ~ Censored(Gamma(k, scale=s*t[i]), observed=d[i]); known k")
    poisson = derive.mle("x[i] ~ Censored(Poisson(rate), observed=d[i])")
    trials = [{"x": times, "t": X[::-1], "d": flags, "k": 2.5} for flags in (seen, [1] * 5)]
    jobs = [(gamma, trials), (poisson, [{"x": [3, 0, 4, 2, 6], "d": seen}])]
    for (d, inputs), found in zip(jobs, RUNNERS[language](jobs, tmp_path, program), strict=True):
        assert found == [pytest.approx(d.function()(**each), rel=1e-7) for each in inputs]


def test_a_level_objective_with_kinks_gives_no_result(tmp_path, program):
    job = (derive.mle("y[i] ~ Laplace(a + b*x[i], 1)"), [{"y": X[:4], "x": [same] * 4} for same in (0.1, -2.7, 1e3)])
    (messages,) = RUNNERS["javascript"]([job], tmp_path, program)
    assert all(str(message).startswith("the search failed") for message in messages)


def test_r_repeats_a_condition_without_data(tmp_path, program):
    d = derive.mle("x[i] ~ Exponential(r*cases(t[i] if c > 0, 1)); known c")
    trials = [{"x": [1, 2], "t": [2, 3], "c": c} for c in (1, -1)]
    assert RUNNERS["r"]([(d, trials)], tmp_path, program) == [[{"r": 2 / 8}, {"r": 2 / 3}]]


def loaded(model):
    exec(derive.estimate(model).code("python"), space := {})
    return space["estimate"]


def test_python_takes_a_keyword_under_both_spellings():
    f = loaded("x[i] ~ Gamma(lambda, scale=s); known lambda")
    assert f(x=np.array([2, 6], np.int8), lambda_=2) == f(x=(2, 6), **{"lambda": 2}) == {"s": 2}
    with pytest.raises(TypeError, match="unexpected"):
        f(x=[1], lambda_=2, mu=3)
    with pytest.raises(ValueError, match="lambda must be one number"):
        f(x=[1])


@pytest.mark.parametrize("x", [["1", "2"], [[1, 2], [3, 4]], 2, [1, None], [1j, 2], np.ma.array([1, 2], mask=[0, 1])])
def test_python_refuses_what_is_no_list_of_numbers(x):
    with pytest.raises(ValueError, match="x must be"):
        loaded("x[i] ~ Poisson(rate)")(x=x)


def test_unequal_lengths_are_refused(tmp_path, program):
    job = (derive.mle("y[i] ~ Poisson(rate*t[i])"), [{"y": [1, 2, 3, 4], "t": [1, 2]}])
    for language in ("python", "r", "javascript"):
        assert "lengths differ" in RUNNERS[language]([job], tmp_path, program)[0][0]


def test_sql_gives_each_group_its_own_status():
    rows = (
        "('a', 1, 2), ('a', 2, 2), ('b', 1, 2), ('b', NULL, 2), ('c', 1, 2), ('c', 1, 3), ('d', 1, NULL), (NULL, 1, 2)"
    )
    setup = f'CREATE TABLE "my trials" AS FROM (VALUES {rows}) v("the ""site""", x, N)'
    assert query("x[i] ~ Binomial(N, p)", setup, by='the "site"', table="my trials") == [
        ("a", 0.75, "ok"),
        ("b", None, "x must be finite and not missing"),
        ("c", None, "N must be the same in each row"),
        ("d", None, "N must be finite and not missing"),
        (None, None, 'the "site" is missing'),
    ]


@pytest.mark.parametrize("table", ["select", "from", "Trials"])
def test_sql_quotes_keywords_and_capitals(table):
    model, setup = "x[i] ~ Binomial(N, p)", f'CREATE TABLE "{table}" AS FROM (VALUES (1, 1, 2)) v("Site", x, "N")'
    assert query(model, setup, by="Site", table=table) == [(1, 0.5, "ok")]
    source = derive.mle(model).code("sql", by="Site", table=table)
    assert all(f'"{name}"' in source for name in (table, "Site", "N"))  # DuckDB ignores case, but PostgreSQL does not


def test_sql_without_groups_gives_one_row():
    model, table = "x[i] ~ Normal(mu, sigma^2)", "CREATE TABLE data AS FROM (VALUES (2000000000), (2000000002)) v(x)"
    assert query(model, table) == [(2000000001, 1, "ok")]
    assert query(model, f"{table} WHERE false") == [(None, None, "x is empty, or has only missing values")]


def test_sql_reports_a_group_that_one_sample_lacks():
    setup = "CREATE TABLE data_x AS FROM (VALUES (1, 2), (2, 2)) v(g, x);"
    setup += "CREATE TABLE data_y AS FROM (VALUES (1, 4), (3, 4)) v(g, y)"
    found = query("x[i] ~ Normal(mu, 1); y[j] ~ Normal(mu, 1)", setup, by="g")
    assert [(row[1], row[2][:10]) for row in found] == [(3, "ok"), (None, "y is empty"), (None, "x is empty")]


@pytest.mark.parametrize(
    ("model", "language", "options", "message"),
    [
        ("x[i] ~ Poisson(r)", "fortran", {}, "the languages are"),
        ("x[i] ~ Poisson(r)", "r", {"name": "f(); g"}, "cannot name a function"),
        ("x[i] ~ Poisson(r)", "python", {"name": "lambda"}, "meaning of its own"),
        ("x[i] ~ Poisson(r)", "c", {"name": "gamma"}, "meaning of its own"),
        ("x[i] ~ Poisson(r)", "r", {"name": "sum"}, "meaning of its own"),
        ("x[i] ~ Categorical(p)", "r", {"name": "tapply"}, "meaning of its own"),
        ("x[i] ~ Poisson(r)", "c", {"by": "g"}, "SQL only"),
        ("x[i] ~ Poisson(r)", "sql", {"by": "X"}, "input of the model"),
        ("x[i] ~ Poisson(r)", "c", {"statistics": ["total"]}, "no statistic 'total'"),
        ("y[i] ~ Poisson(cases(a if t[i] <= c, b)); integer c", "c", {}, "c is a change point"),
        ("y[i] ~ Normal(sin(w*t[i]), 1); 0 < w < 3", "r", {}, "w is a frequency"),
        ("x[i] ~ Cauchy(m, 1)", "sql", {}, "no closed form"),
        ("y[i] ~ Poisson(r[g[i]])", "sql", {"by": "g"}, "input of the model"),
        ("y[i] ~ Poisson(r[g[i]])", "c", {"statistics": ["total"]}, "not of statistics"),
        ("y[i] ~ Gamma(a[g[i]], 1)", "sql", {}, "no closed form"),
        ("y[i] ~ Poisson(b*t[i]); x[i] ~ Poisson(t[i]); estimate b, t", "sql", {}, "a result for each row"),
        ("x[i] ~ Multinomial(p=p)", "javascript", {}, "tables or matrices"),
        ("x ~ Normal(mu, sigma^2)", "python", {}, "no estimate for any data"),
    ],
)
def test_what_cannot_be_exported_is_refused(model, language, options, message):
    with pytest.raises(derive.DeriveError, match=message):
        derive.mle(model).code(language, **options)


def test_the_command_writes_a_documented_file(tmp_path, capsys):
    model = "x[i] ~ Bernoulli(theta); theta ~ Beta(2, 2)"
    assert main(["code", model, "-o", str(tmp_path / "coin.R"), "--name", "coin"]) == 0
    source = (tmp_path / "coin.R").read_text("utf-8")
    assert all(part in source for part in (model, "MAP", "coin <- function(x)", "whole number"))
    assert main(["code", model, "--mle", "--to", "sql", "--by", "site"]) == 0
    assert "GROUP BY o.site" in capsys.readouterr().out
    assert main(["code", model]) == 2
