"""The rules of indices against finite differences, and matrix notation against the entries that it stands for."""

import numpy as np
import pytest
import sympy as sp

from derive.algebra.indexed.calculus import gradient, summed
from derive.algebra.indexed.display import Display
from derive.algebra.indexed.nodes import InverseEntry, LogDeterminant, Table, over
from derive.algebra.indexed.values import value
from derive.algebra.nodes import Entry
from derive.numeric.contraction import Contraction

i, j, k, a, b, n, d, K = sp.symbols("i j k a b n d K")
w, x, y, g, m, A = sp.symbols("w x y g m A")
RANDOM = np.random.default_rng(0)
ROOT = RANDOM.normal(size=(3, 3))
VALUES = {"w": RANDOM.normal(size=3), "x": RANDOM.normal(size=(7, 3)), "y": RANDOM.normal(size=7)}
VALUES |= {"m": RANDOM.normal(size=2), "A": ROOT @ ROOT.T + np.eye(3), "n": 7, "d": 3, "K": 2}
GROUPS = np.arange(7) % 2
ETA = summed(Entry(w, j) * Entry(x, i, j), (j, d))
SHIFTED = over(Table, Entry(A, a, b) + Entry(w, a) * Entry(w, b), (a, d), (b, d))
W, X, Y, M, MATRIX = (VALUES[name] for name in "wxymA")

FORMULAS = {
    "least squares": (summed((Entry(y, i) - ETA) ** 2, (i, n)), lambda w, m: ((Y - X @ w) ** 2).sum()),
    "a log-sum-exp": (sp.log(summed(sp.exp(ETA), (i, n))), lambda w, m: np.log(np.exp(X @ w).sum())),
    "a slope by group": (
        summed(sp.exp(Entry(m, Entry(g, i)) * ETA), (i, n)),
        lambda w, m: np.exp(m[GROUPS] * (X @ w)).sum(),
    ),
    "a log-determinant": (LogDeterminant(SHIFTED), lambda w, m: np.linalg.slogdet(MATRIX + np.outer(w, w))[1]),
    "the trace of an inverse": (
        summed(InverseEntry(SHIFTED, j, j), (j, d)),
        lambda w, m: np.trace(np.linalg.inv(MATRIX + np.outer(w, w))),
    ),
}


@pytest.mark.parametrize("formula, by_hand", FORMULAS.values(), ids=FORMULAS)
def test_gradients_agree_with_finite_differences(formula, by_hand):
    values = Contraction(VALUES, {"g": GROUPS})
    in_w = [(by_hand(W + step, M) - by_hand(W - step, M)) / 2e-6 for step in 1e-6 * np.eye(3)]
    in_m = [(by_hand(W, M + step) - by_hand(W, M - step)) / 2e-6 for step in 1e-6 * np.eye(2)]
    assert values(formula) == pytest.approx(by_hand(W, M))
    assert values(gradient(formula, Entry(w, k)), [(k, d)]) == pytest.approx(in_w, rel=1e-6)
    assert values(gradient(formula, Entry(m, k)), [(k, K)]) == pytest.approx(in_m, rel=1e-6)


@pytest.mark.parametrize("formula, by_hand", FORMULAS.values(), ids=FORMULAS)
def test_nothing_stale_is_kept_when_an_unknown_moves(formula, by_hand):
    values = Contraction(VALUES, {"g": GROUPS})
    values(formula)
    values.move({"w": 2 * W})
    assert values(formula) == pytest.approx(by_hand(2 * W, M))


def test_a_hessian_in_matrix_notation_keeps_its_value():
    hessian = gradient(gradient(FORMULAS["least squares"][0], Entry(w, k)), Entry(w, a))
    shown = Display({i: n}, {n: i, d: j}, set(VALUES))(hessian, [(k, d), (a, d)])
    assert not shown.has(Table)
    assert value(shown, {sp.Symbol(name): 1.0 * each for name, each in VALUES.items()}) == pytest.approx(2 * X.T @ X)
