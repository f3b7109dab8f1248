"""What the constants of a formula ask of the data that it is tried on."""

from collections.abc import Iterable

import numpy as np
import sympy as sp

from derive.algebra.evaluate import evaluate
from derive.algebra.nodes import Binder, Reduction, symbols_in
from derive.algebra.terms import find
from derive.model.landmarks import thresholds_of

MAX_CONSTANTS = 16
COUNTS = np.unique(np.round([*range(1, 200), *np.geomspace(200, 1e30, 700)]))  # the sizes at which a test is tried


@sp.cacheit
def constants_in(formula: sp.Basic) -> tuple[float, ...]:
    """The sizes of its parts without a symbol: 10^6 is one number."""

    def parts(node: sp.Basic) -> Iterable[sp.Basic]:
        if isinstance(node, sp.Expr) and not symbols_in(node) and not find(node, Binder):
            return [node]
        return (part for arg in node.args for part in parts(arg))

    sizes = {abs(float(evaluate(part, {}))) for part in parts(formula)}
    return tuple(sorted(size for size in sizes if 1e-100 < size < 1e100)[-MAX_CONSTANTS:])


def branch_tests(formula: sp.Basic) -> list[sp.Expr]:
    """What is zero where it changes branch."""
    tests = [*thresholds_of(formula), *(node.args[0] for node in find(formula, sp.sign))]
    return tests + [node.args[0] - 1 for node in find(formula, (sp.floor, sp.ceiling))]


def critical_sizes(formula: sp.Basic, sizes: Iterable[sp.Symbol]) -> set[int]:
    """The sample sizes just after a test on the size alone changes its outcome."""
    values, found = dict.fromkeys(sizes, COUNTS), set[int]()
    for test in branch_tests(formula):
        if symbols_in(test) and symbols_in(test) <= values.keys() and not find(test, Binder):
            signs = np.nan_to_num(np.sign(evaluate(test, values)))
            is_lost = (signs[1:] * signs[:-1] == 0) & (COUNTS[1:] > 1e15)  # n - 1 is n there
            found |= {int(count) for count in COUNTS[1:][(signs[1:] != signs[:-1]) & ~is_lost][:4]}
    return found


@sp.cacheit
def nesting(formula: sp.Basic, indices: frozenset[sp.Symbol] = frozenset()) -> int:
    """Working it out takes the sample size to this power."""
    inner = indices | {formula.index} if isinstance(formula, Reduction) else indices
    return max([len(symbols_in(formula) & indices), *(nesting(arg, inner) for arg in formula.args)])
