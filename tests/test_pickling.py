"""What a user holds can be saved, or sent to another process, also after it has been used."""

import pickle
import subprocess
import sys

import numpy as np
import pytest
from scipy import sparse

import derive

X, Y = [[0.0, 1], [1, 0], [2, 2], [3, 1], [1, 1], [2, 0]], [1.0, 2, 5, 6, 1, 3]
CLASSES = ["a", "b", "a", "b", "b", "a"]
WORDS = "c[i] ~ Categorical(pi); x[i] ~ Multinomial(p=theta[c[i]]); theta[k] ~ Dirichlet(2)"
# method, model, options, inputs, covariates for a prediction
CASES = [
    (derive.mle, "y[i] ~ Gamma(a, b); report mean = a/b", {}, {"y": Y}, {}),
    (derive.mle, "y[i] ~ Poisson(rate); rate ~ Gamma(2, 1)", {}, {"y": Y}, {}),
    (derive.map, "y[i] ~ Poisson(rate); rate ~ Gamma(2, 1)", {}, {"y": Y}, {}),
    (derive.mle, "y[i] ~ Poisson(exp(b + dot(w, x[i])))", {}, {"x": X, "y": Y}, {"x": X}),
    (derive.mle, "y[i] ~ Normal(mu[g[i]], sigma^2)", {}, {"g": CLASSES, "y": Y}, {"g": ["a"]}),
    (derive.map, WORDS, {"labels": {"c": ["a", "b"]}}, {"c": CLASSES, "x": sparse.csr_array(X)}, {"x": X}),
]


def copied(thing):
    return pickle.loads(pickle.dumps(thing))


@pytest.mark.parametrize("method, model, options, inputs, new", CASES, ids=[row[1] for row in CASES])
def test_used_derivations_functions_and_fits_pickle(method, model, options, inputs, new):
    d = method(model)
    function, fit = d.function(**options), d.fit(**options, **inputs)
    d.check("1")

    def results(d, function, fit):
        return d.latex(), function(**inputs), str(fit), fit.predict(**new)

    before = results(d, function, fit)
    np.testing.assert_equal(results(*copied((d, function, fit))), before)
    assert repr(copied(fit.interval())) == repr(fit.interval())


@pytest.mark.parametrize(
    "model, answer, verdict",
    [
        ("y[i] ~ Poisson(rate)", "ybar", "correct"),
        ("y[i] ~ Poisson(rate)", "1/ybar", "incorrect"),
        ("y[i] ~ Poisson(rate)", "zork", "unreadable"),
        ("y[i] ~ Normal(dot(w, x[i]), 1)", "w = (X^T X)^{-1} X^T y", "correct"),
        ("y[i] ~ Normal(dot(w, x[i]), 1)", "w = X^T y", "incorrect"),
    ],
)
def test_verdicts_pickle_before_and_after_use(model, answer, verdict):
    result = derive.mle(model).check(answer)
    unused, fields = copied(result), result.as_dict()
    assert fields["verdict"] == verdict
    for again in (unused, copied(result), copied(unused)):
        assert again == result and again.as_dict() == fields


def test_a_function_keeps_its_options_in_another_process():
    function = derive.mle("x[i] ~ Exponential(rate)").function(on_error="nan")
    program = "import pickle, sys; f = pickle.load(sys.stdin.buffer); print(f(x=[1, 3]), f(x=[0, 0]))"
    run = subprocess.run([sys.executable, "-c", program], input=pickle.dumps(function), capture_output=True, check=True)
    assert run.stdout.decode().strip() == "{'rate': 0.5} {'rate': nan}"


def test_a_fit_remembers_its_columns():
    frame = {"Dose": [0, 1, 2, 3, None], "y": [1, 1, 4, 6, 2]}
    fit = derive.mle("y[i] ~ Poisson(exp(a + b*x[i]))").fit(frame, columns={"x": "Dose"}, drop_missing=True)
    again = copied(fit)
    assert again.dropped == 1 and again.predict({"Dose": [5]}) == fit.predict({"Dose": [5]})


def test_errors_keep_their_fields():
    errors = [
        derive.NoEstimateError("none", cause="flat", name="w", row=2),
        derive.SearchError("lost", name="w"),
        derive.CheckError.unconfirmed("a step"),
        pytest.raises(derive.ModelError, derive.mle, "x[i] ~ Poison(rate)").value,
    ]
    for error in errors:
        again = copied(error)
        assert (type(again), str(again), vars(again)) == (type(error), str(error), vars(error))
