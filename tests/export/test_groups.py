"""Closed forms by group, in every language, against `d.function()`."""

from functools import cache

import numpy as np
import pytest
from exports import RUNNERS, agree, plain, query

import derive

RANDOM = np.random.default_rng(7)
Y, X, Z = RANDOM.normal(size=24), RANDOM.uniform(1, 2, 24), RANDOM.normal(size=7)
G, H = np.resize(["b", "Z", "a"], 24), np.resize([5, 5, 5, 10, 10, 10], 24)
COUNTS, FLIPS = RANDOM.poisson(3, 24), np.resize([0, 1, 1, 0, 1], 24)
HOLED, ALONE = np.where(np.arange(24) == 5, np.nan, Y), np.array([*G[:-1], "c"])
LEVEL, MANY = np.full(1000, 0.1), np.resize(["a", "b"], 1000)
SEEN = {"labels": "seen"}
# The model, inputs that have an estimate, and changes to them, which may have none.
CASES = [
    ("y[i] ~ Normal(mu[g[i]], sigma^2)", {"y": Y + 1e6, "g": G}, [{"y": HOLED}, {"y": LEVEL, "g": MANY}, {"g": ALONE}]),
    (
        "y[i] ~ Poisson(lambda[g[i]]*t[i]); lambda[k] ~ Gamma(a, b); report wait = 1/lambda",
        {"y": COUNTS, "t": X, "g": G, "a": 2, "b": 1},
        [{"y": COUNTS + 0.5}, {"t": -X}, {"b": -1}, {"y": COUNTS * (G != "a"), "a": 0.5}],
    ),
    ("y[i] ~ Normal(a[g[i]] + b[g[i]]*x[i], sigma^2)", {"y": Y, "x": X, "g": G}, [{"g": ALONE}, {"x": 0 * X + 1}]),
    ("y[i] ~ Normal(mu[g[i], h[i]], s[h[i]]^2)", {"y": Y, "g": G, "h": H}, [{"g": ALONE}]),
    ("y[i] ~ Laplace(m[h[i]], s)", {"y": Y[:21], "h": H[:21] * (np.arange(21) != 3)}, []),
    (
        "y[i] ~ Normal(mu[g[i]], s[g[i]]^2); mu[k] ~ Normal(m[k], 1); known s",
        {"y": Y, "g": G, "s": [1, 2, 3], "m": 4},
        [{"s": [1, 0, 3]}, {"m": [1, np.nan, 3]}],
    ),
    ("x[i] ~ Categorical(theta)", {"x": ALONE}, []),
    (
        "x[i] ~ Categorical(theta[h[i]]); theta[k] ~ Dirichlet(alpha)",
        {"x": ALONE, "h": H, "alpha": [1, 2, 3, 4], **SEEN},
        [{"alpha": 1}, {"alpha": 0.5}, {"alpha": -1}],
    ),
    ("x[i] ~ Categorical(p); y[j] ~ Categorical(p)", {"x": G, "y": ["a", "q"]}, []),
    ("c[i] ~ Categorical(pi); x[i] ~ Normal(mu[c[i]], sigma[c[i]]^2)", {"c": G, "x": Y}, [{"c": ALONE}]),
    ("c[i] ~ Bernoulli(p); x[i] ~ Exponential(r[c[i]])", {"c": FLIPS, "x": X}, [{"c": 2 * FLIPS}, {"x": X * FLIPS}]),
    ("x[i] ~ Normal(mu[g[i]], sigma^2); y[j] ~ Normal(nu, sigma^2)", {"x": Y, "g": G, "y": Z}, [{"x": HOLED}]),
    (
        "x[i] ~ Poisson(r[g[i]]); y[j] ~ Poisson(2*r[h[j]])",
        {"x": COUNTS, "g": G, "y": [1, 2, 3], "h": ["a", "q", "a"]},
        [{"y": [1, -2, 3]}, {"y": [1, 2.5, 3]}],
    ),
    (
        "y[i] ~ Normal(mu[g[i]], s^2); mu[k] ~ Normal(m, s^2); estimate mu, s",
        {"y": Y, "g": ALONE, "m": 1},
        [{"y": 0 * Y + 1}],
    ),
    ("y[i] ~ Normal(mu[g[i]], 1); z[j] ~ Poisson(r[h[j]])", {"y": Y, "g": G, "z": COUNTS[:8], "h": H[:8]}, []),
]


@cache
def jobs():
    return [(derive.estimate(model), [plain(good | bad) for bad in [{}, *faults]]) for model, good, faults in CASES]


@pytest.mark.parametrize("language", RUNNERS)
def test_each_language_agrees_with_the_function(language, tmp_path, program):
    results = RUNNERS[language](jobs(), tmp_path, program)
    assert all(isinstance(found[0], dict) for found in results)
    agree(jobs(), results, rtol=1e-9)


@pytest.mark.parametrize("language", ["python", "r", "c", "javascript"])
def test_listed_labels_and_searches_by_group(language, tmp_path, program):
    listed, lacking = {"labels": {"g": [*"Zabc"]}}, {"labels": {"g": [*"ab"]}}
    found = [
        (derive.map("g[i] ~ Categorical(p); p ~ Dirichlet(2)"), [{"g": G, **listed}, {"g": G, **lacking}]),
        (jobs()[0][0], [{"y": Y, "g": G, **listed}]),
        (derive.mle("y[i] ~ Gamma(a[g[i]], b[g[i]])"), [{"y": X, "g": G}, {"y": X, "g": ALONE}]),
        (derive.mle("y[i] ~ Poisson(b*t[i]); x[i] ~ Poisson(t[i]); estimate b, t"), [{"y": COUNTS, "x": FLIPS}]),
    ]
    found = [(d, [*map(plain, trials)]) for d, trials in found]
    agree(found, RUNNERS[language](found, tmp_path, program), rtol=1e-6)


@pytest.mark.parametrize("language", ["python", "r", "javascript"])
def test_labels_and_lengths_are_checked(language, tmp_path, program):
    prior = (derive.map("x[i] ~ Categorical(p); p ~ Dirichlet(a)"), [{"x": [1, 2], "a": 2}])
    prior[1].extend([{"x": [1, 2], "a": [2, 2, 2], **SEEN}, {"x": ["\U0001f600", "\uff5e", "\uff5e"], "a": 1, **SEEN}])
    means = (jobs()[0][0], [{"y": [1, 2, 3], "g": [1, 2]}, {"y": [1, 2], "g": [1, np.nan]}, {"y": [], "g": []}])
    (unseen, long, ordered), (short, missing, empty) = RUNNERS[language]([prior, means], tmp_path, program)
    assert "unseen labels matter" in unseen and "one entry for each label" in long
    assert ordered["p"] == pytest.approx([2 / 3, 1 / 3])
    assert "lengths differ" in short and "none missing" in missing and "is empty" in empty


@pytest.mark.parametrize("language", RUNNERS)
def test_rounding_is_not_taken_for_a_spread(language, tmp_path, program):
    d = derive.mle("x[i] ~ Normal(mu[g[i]], sigma^2); y[j] ~ Normal(nu, sigma^2)")
    [[message]] = RUNNERS[language]([(d, [plain({"x": LEVEL, "g": MANY, "y": [0.3] * 7})])], tmp_path, program)
    assert message.startswith("no estimate")


def test_sql_gives_a_row_for_each_label_within_each_group():
    rows = "(1, 'a', 1), (1, 'a', 3), (1, 'b''; --', 4), (1, 'b''; --', 6), (2, 'a', 1), (2, NULL, 2), (NULL, 'a', 1)"
    setup = f'CREATE TABLE "my trials" AS FROM (VALUES {rows}) v("Site", "group", y)'
    assert query("y[i] ~ Normal(mu[group[i]], sigma^2)", setup, by="Site", table="my trials") == [
        (1, "b'; --", 5, 1, "ok"),
        (1, "a", 2, 1, "ok"),
        (2, "a", None, None, "group must have no missing label"),
        (None, None, None, None, "Site is missing"),
    ]


def test_sql_without_groups():
    model, table = "y[i] ~ Poisson(r[g[i]]*t[g[i]]); known t", "CREATE TABLE data AS FROM (VALUES {}) v(g, y, t)"
    assert query(model, table.format("(1, 2, 2), (1, 4, 2), (7, 5, 1)")) == [(1, 1.5, "ok"), (7, 5, "ok")]
    assert query(model, table.format("(1, 2, 2), (1, 4, 3)")) == [
        (1, None, "t must be finite, and the same in each row with one g")
    ]
    assert query(model, table.format("(1, 2, 2)") + " WHERE false") == [
        (None, None, "y is empty, or has only missing values")
    ]


def test_a_stated_condition_on_the_data_is_exported():
    names = {}
    exec(derive.mle("x[i] ~ Normal(mu[g[i]], s^2); y[j] ~ Normal(nu, s^2); x[i] > c").code("python"), names)
    data = {"x": [1, 2, 4, 7], "g": [0, 0, 1, 1], "y": [1, 3]}
    assert names["estimate"](**data, c=0)["nu"] == 2
    with pytest.raises(ValueError, match="> c"):
        names["estimate"](**data, c=3)
