"""Objectives and gradients in worked answers about vectors."""

import pytest
from grading_cases import derived

SQUARES = ("mle", "y[i] ~ Normal(dot(w, x[i]), sigma^2)", r"\hat w = (X^TX)^{-1}X^Ty")
RIDGE = (
    "map",
    "y[i] ~ Normal(dot(w, x[i]), sigma^2); w[j] ~ Normal(0, tau^2); known sigma",
    r"\hat w = (X^TX + \frac{\sigma^2}{\tau^2} I)^{-1}X^Ty",
)
LOGISTIC = ("mle", "y[i] ~ Bernoulli(sigmoid(dot(w, x[i])))", r"\sum_i (y_i - \sigma(w^T x_i)) x_i = 0")
DIE = ("mle", "x[i] ~ Categorical(theta)", r"\hat\theta_k = N_k/n")
DIRICHLET = ("map", "x[i] ~ Categorical(theta); theta ~ Dirichlet(3)", r"\hat\theta_k = (N_k + 2)/(n + 2K)")
RSS, HALF = r"\|y - Xw\|^2", r"J(w) = \frac{1}{2} \|y - Xw\|^2"
ENTROPY = r"\ell(w) = \sum_i (y_i w^T x_i - \ln(1 + e^{w^T x_i}))"
CASES = [
    (SQUARES, [f"l(w) = {RSS}"], None),
    (DIE, [r"\ell(\theta) = \sum_{k=1}^{K-1} N_k \ln\theta_k + N_K \ln(1 - \sum_{k=1}^{K-1} \theta_k)"], None),
    (SQUARES, [rf"\ell(w) = -\frac{{1}}{{2\sigma^2}} {RSS}"], None),
    (SQUARES, [rf"\ell(w, \sigma) = -n \ln\sigma - \frac{{1}}{{2\sigma^2}} {RSS}"], None),
    (SQUARES, [rf"\ell(w, \sigma) = -n \ln\sigma + \frac{{1}}{{2\sigma^2}} {RSS}"], 1),
    (SQUARES, [rf"\ell(w, \sigma) = -n \ln\sigma - \frac{{1}}{{\sigma^2}} {RSS}"], 1),
    (SQUARES, [rf"\ell(w) = -\frac{{n}}{{2}} \ln({RSS})"], None),
    (SQUARES, [f"L(w) = {RSS}", r"\nabla_w L = 2X^T(Xw - y)"], None),
    (SQUARES, [HALF, r"\nabla_w J(w) = X^T(Xw - y)"], None),
    (SQUARES, [HALF, r"\nabla_w J(w) = X^T(y - Xw) = 0"], None),
    (SQUARES, [HALF, r"\nabla_w J(w) = 2X^T(Xw - y)"], 2),
    (SQUARES, [HALF, r"\frac{\partial J}{\partial w} = X^T(Xw + y)"], 2),
    (SQUARES, [HALF, r"J(w) = y^Ty - w^TX^Ty + w^TX^TXw"], 2),
    (RIDGE, [rf"J(w) = {RSS} + \frac{{\sigma^2}}{{\tau^2}} w^Tw"], None),
    (RIDGE, [rf"J(w) = {RSS} - \frac{{\sigma^2}}{{\tau^2}} w^Tw"], 1),
    (RIDGE, [rf"J(w) = \frac{{1}}{{n}} {RSS} + \lambda w^Tw"], None),
    (RIDGE, [r"\ln p(w | \tau) = -\frac{1}{2\tau^2} w^Tw"], None),
    (RIDGE, [rf"\ln p(w | D) = -\frac{{1}}{{2\sigma^2}} {RSS} - \frac{{1}}{{\tau^2}} w^Tw"], 1),
    (LOGISTIC, [ENTROPY, r"\frac{\partial \ell}{\partial w_j} = \sum_i (y_i - \sigma(w^T x_i)) x_{ij}"], None),
    (LOGISTIC, [ENTROPY, r"\nabla \ell = \sum_i (\sigma(w^T x_i) - y_i) x_i"], 2),
    (LOGISTIC, [ENTROPY.replace("- ", "+ ")], 1),
    (DIE, [r"L(\theta) = \prod_k \theta_k^{N_k}", r"\ell(\theta) = \sum_k N_k \ln\theta_k"], None),
    (DIE, [r"L(\theta) = \prod_k \theta_k^{N_k}", r"\ell(\theta) = \sum_k N_k \theta_k"], 2),
    (DIE, [r"L(\theta) = \prod_k \theta_k^{N_k - 1}"], 1),
    (DIRICHLET, [r"p(\theta | D) \propto \prod_k \theta_k^{N_k + 2}"], None),
    (DIRICHLET, [r"p(\theta | D) \propto \prod_k \theta_k^{N_k + 3}"], 1),
]


@pytest.mark.parametrize(("question", "lines", "wrong"), CASES)
def test_the_first_wrong_line(question, lines, wrong):
    method, model, answer = question
    result = derived(method, model).check("\n".join(f"$${line}$$" for line in [*lines, answer]))
    expected = ("incorrect", "working", wrong) if wrong else ("correct", None, None)
    assert (result.verdict, result.mistake, result.line) == expected


@pytest.mark.parametrize("question", [SQUARES, RIDGE, LOGISTIC, DIE, DIRICHLET])
def test_our_notes_are_correct(question):
    derivation = derived(*question[:2])
    assert derivation.check(derivation.latex()).verdict == "correct"


def test_putting_in_an_estimate_is_no_answer():
    derivation = derived("mle", "k[i] ~ Bernoulli(n); x[i] ~ MultivariateNormal(d[k[i]], S[k[i]])")
    assert derivation.check(derivation.latex()).verdict != "incorrect"
