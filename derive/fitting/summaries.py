"""Other sums over the data, from the statistics that were given in their place.

Multiplied out, every sum is linear in a few plain ones, such as sum(x[i]) and sum(x[i]**2). The statistics are
equations for those, and are solved in exact fractions, since the plain sums cancel heavily.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import sympy as sp

from derive.algebra.collecting import expand
from derive.algebra.evaluate import evaluate
from derive.algebra.nodes import Group, Reduction, Total, symbols_in
from derive.algebra.terms import rewrite, split, substitute, terms


def from_statistics(
    wanted: list[sp.Expr], given: Mapping[sp.Expr, Any], definitions: Mapping[sp.Symbol, sp.Expr]
) -> list[np.float64]:
    """nan for what the statistics do not determine. `given` holds statistics, known values and estimates."""
    plain: dict[sp.Expr, sp.Symbol] = {}
    known = {name: sp.Rational(float(value)) for name, value in given.items() if name.is_Symbol}

    def opened(node: sp.Expr) -> sp.Expr:
        if isinstance(node, Group):
            return node.args[0]
        if not isinstance(node, Total):
            return plain.setdefault(node, sp.Dummy()) if isinstance(node, Reduction) else node
        parts = (split(term, [node.index]) for term in terms(expand(node.body)))
        return sp.Add(*(a * (node.size if b == 1 else plain.setdefault(node.over(b), sp.Dummy())) for a, b in parts))

    pairs = [(node, sp.Rational(float(value))) for node, value in given.items() if not node.is_Symbol]
    equations = [rewrite(left - right, opened) for left, right in (*pairs, *definitions.items())]
    solved = dict(known)
    while found := _linear_solutions([substitute(each, solved) for each in equations]):
        solved = {name: substitute(value, found) for name, value in solved.items()} | found
    values = (sp.expand(substitute(rewrite(each, opened), solved)) for each in wanted)
    return [np.float64("nan") if symbols_in(value) else np.float64(evaluate(value, {})) for value in values]


def _linear_solutions(equations: list[sp.Expr]) -> dict[sp.Symbol, sp.Expr]:
    """One symbol in terms of the others, from the first equation that is linear."""
    for equation in equations:
        line = sp.expand(equation.as_numer_denom()[0])
        symbols = sorted(symbols_in(line), key=sp.default_sort_key)
        if symbols and line.is_polynomial(*symbols) and sp.Poly(line, *symbols).is_linear:
            return {symbols[0]: sp.expand(symbols[0] - line / line.coeff(symbols[0]))}
    return {}
