"""The rewriting rules keep values, proved signs are true, and formulas print as they are written by hand."""

import numpy as np
import pytest
import sympy as sp

from derive.algebra.calculus import derivative
from derive.algebra.collecting import expand
from derive.algebra.evaluate import evaluate
from derive.algebra.logs import logarithm
from derive.algebra.nodes import Entry, Phi, Sigmoid, Total, log, sqrt
from derive.algebra.printing.escape import latex_text
from derive.algebra.printing.latex import LatexPrinter
from derive.algebra.printing.order import Order
from derive.algebra.rational import factored
from derive.algebra.signs import Facts
from derive.algebra.terms import multiply

p, s, t, mu, n, i, rate = sp.symbols("p s t mu n i rate")
x = Entry(sp.Symbol("x"), i)
FACTS = Facts([p > 0, p < 1, s > p])
RNG = np.random.default_rng(0)
VALUES = {p: (chance := RNG.uniform(0.01, 0.99, 200)), s: chance + RNG.exponential(size=200), t: RNG.normal(size=200)}


def random_formula(rng, depth=3):
    if depth == 0:
        return [p, s, t, 1 - p, s - p, sp.Integer(2)][rng.integers(6)]
    a, b = random_formula(rng, depth - 1), random_formula(rng, rng.integers(depth))
    return [a + b, a - b, a * b, a / (b + 3), a**2, sp.exp(-(b**2)) * a, p**b, Sigmoid(a), Phi(a) * b][rng.integers(9)]


@pytest.mark.parametrize("seed", range(80))
def test_rules_on_random_formulas(seed):
    formula = random_formula(np.random.default_rng(seed))
    truth = evaluate(formula, VALUES) + np.zeros(200)
    tame = (np.abs(truth) > 1e-9) & (np.abs(truth) < 1e4)

    def at(expr, values=VALUES):
        return (evaluate(expr, values) + np.zeros(200))[tame]

    assert set(np.sign(truth[tame])) <= FACTS.sign(formula)
    assert at(expand(formula)) == pytest.approx(truth[tame], rel=1e-6, abs=1e-9)
    assert at(factored(formula, FACTS)) == pytest.approx(truth[tame], rel=1e-6, abs=1e-9)
    positive = truth[tame] > 0
    assert at(logarithm(formula, FACTS, [p, s, t]))[positive] == pytest.approx(np.log(truth[tame][positive]), abs=1e-6)
    above, below = (at(formula, {**VALUES, p: VALUES[p] + step}) for step in (1e-7, -1e-7))
    assert at(derivative(formula, p)) == pytest.approx((above - below) / 2e-7, rel=1e-3, abs=1e-3)


@pytest.mark.parametrize(
    ("expr", "printed"),
    [
        (x - mu, r"x_i - \mu"),
        (1 - p, "1 - p"),
        ((s + t) / 2, r"\frac{s + t}{2}"),
        (1 / sqrt(2 * sp.pi * s), r"\frac{1}{\sqrt{2 \pi s}}"),
        (Total((x - mu) ** 2, i, n) / n, r"\frac{1}{n} \sum_{i=1}^{n} (x_i - \mu)^2"),
        (Total(x, i, n) * log(mu), r"\left(\sum_{i=1}^{n} x_i\right) \ln \mu"),
        (sp.Symbol("sigma^2") ** -2, r"\frac{1}{\sigma^4}"),
        (rate, r"\mathrm{rate}"),
    ],
)
def test_latex(expr, printed):
    assert LatexPrinter(Order([x.base, n], [mu, p])).show(expr) == printed


@pytest.mark.parametrize("seed", range(40))
def test_multiply_is_sympys_product(seed):
    parts = [random_formula(np.random.default_rng([seed, at]), at % 3) for at in range(3)]
    assert multiply(*parts) == sp.Mul(*parts)


def test_words_stay_words():
    assert latex_text(r"\input{a}_é") == r"\textbackslash{}input\{a\}\_{\'e}"
