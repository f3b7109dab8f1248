"""Data that no value of the unknowns can produce, such as a count above 0 in an exposure of 0.

The factor that vanishes is a constant of the log-likelihood, so the estimate itself would not show it.
"""

from collections.abc import Iterator

import sympy as sp

from derive.algebra.nodes import Binder, any_of, relation, symbols_in
from derive.algebra.signs import Facts
from derive.algebra.terms import ONE, Symbols, depends, factors, find, ungroup
from derive.model.model import Model

UNTESTED = (sp.Function, Binder)  # such as binomial(N, x), which the support keeps above 0


def possible_data(model: Model) -> list[sp.Basic]:
    """For each factor of a density that has no unknown and may be 0: it is not, or its power is."""
    facts, found = Facts(each for each in model.conditions if not depends(each, model.sought)), []
    for law in model.observations:
        for base, power in _constant_factors(law.density, ONE, model.sought):
            is_own = not law.discrete and symbols_in(base) <= symbols_in(law.variable)  # 0 only at single points
            if is_own or facts.positive(base) or facts.nonpositive(power) or find(base, UNTESTED):
                continue
            is_there = relation(sp.Gt if facts.nonnegative(base) else sp.Ne, base, 0)
            is_unused = relation(sp.Eq if facts.nonnegative(power) else sp.Le, power, 0)
            found.append(is_there if facts.positive(power) else any_of(is_there, is_unused))
    return list(dict.fromkeys(found))


def _constant_factors(expr: sp.Expr, power: sp.Expr, unknowns: Symbols) -> Iterator[tuple[sp.Expr, sp.Expr]]:
    for factor in factors(ungroup(expr)):
        if factor.is_Pow and not depends(factor.exp, unknowns):
            yield from _constant_factors(factor.base, power * factor.exp, unknowns)
        elif symbols_in(factor) and not depends(factor, unknowns):
            yield factor, power
