"""What rounding and overflow do to closed forms: how to avoid it, and how much to allow for."""

from collections.abc import Mapping

import sympy as sp

from derive.algebra.collecting import expand
from derive.algebra.nodes import Group, Largest, Smallest, Total, cases, greatest, log, relation
from derive.algebra.signs import Facts
from derive.algebra.terms import (
    MAX_WORKED_POWER,
    ZERO,
    Symbols,
    base_and_exponent,
    depends,
    factors,
    find,
    rewrite,
    size,
    split,
    terms,
    ungroup,
)

ROUNDING = sp.Rational(1, 10**14)
LONGEST_ROOT = 60


def with_safe_roots(expr: sp.Expr) -> sp.Expr:
    """sqrt(b**2 + c) - b -> c / (sqrt(b**2 + c) + b), wherever the two terms would cancel."""

    def rule(node: sp.Expr) -> sp.Expr:
        roots = [term for term in terms(node) if any(base_and_exponent(part)[1] == sp.S.Half for part in factors(term))]
        if not node.is_Add or len(roots) != 1 or size(node) > LONGEST_ROOT or find(node, sp.Piecewise):
            return node
        root, rest = roots[0], node - roots[0]
        square = expand(root**2)
        gap = square - expand(Group(rest) ** 2)
        if len(terms(gap)) >= len(terms(square)):
            return node
        return cases((Group(gap) / Group(root - rest), relation(sp.Lt, root * Group(rest), 0)), (node, sp.true))

    return rewrite(expr, rule) if any(power.exp == sp.S.Half for power in find(expr, sp.Pow)) else expr


def with_centred_exponents(expr: sp.Expr, unknowns: Symbols, facts: Facts) -> sp.Expr:
    """log(sum(exp(b*x[i]))) -> b*c + log(sum(exp(b*(x[i] - c)))), with c the mean, so as not to overflow.

    Likewise log(b**1000) -> 1000*log(b).
    """

    def rule(node: sp.Expr) -> sp.Expr:
        if isinstance(node, Total) and depends(node, unknowns):
            return _centred(node, unknowns, facts)
        if isinstance(node, sp.log) and (shift := _shift_in(node.args[0])):
            return shift.args[0] + log(ungroup(node.args[0]) / shift)
        if isinstance(node, sp.log) and abs(_numeric_exponent(power := ungroup(node.args[0]))) > MAX_WORKED_POWER:
            return power.exp * log(sp.Abs(power.base, evaluate=False))
        if _numeric_exponent(node) and isinstance(node.base, sp.exp):
            return sp.exp(node.exp * node.base.args[0])
        if node.is_Pow and not node.exp.is_Integer and (shift := _shift_in(node.base)):
            return sp.exp(shift.args[0] * node.exp) * Group(ungroup(node.base) / shift) ** node.exp
        return node

    return rewrite(expr, rule)


def _numeric_exponent(node: sp.Expr) -> sp.Expr:
    return node.exp if node.is_Pow and node.exp.is_Number else ZERO


def _shift_in(product: sp.Expr) -> sp.Expr | None:
    parts = factors(ungroup(product))
    return next((part for part in parts if isinstance(part, sp.exp)), None) if find(product, Total) else None


def _centred(node: Total, unknowns: Symbols, facts: Facts) -> sp.Expr:
    for factor in factors(node.body):
        is_power = factor.is_Pow and depends(factor.exp, unknowns)
        exponent = factor.exp * log(factor.base) if is_power else factor.args[0] if isinstance(factor, sp.exp) else ZERO
        rate, data = split(exponent, [node.index])
        if depends(rate, unknowns) and not depends(data, unknowns) and data != 1:
            may_vanish = isinstance(data, sp.log) and not facts.positive(data.args[0])
            centre = log(node.over(data.args[0]) / node.size) if may_vanish else node.over(data) / node.size
            return sp.exp(rate * centre) * node.over(node.body / factor * sp.exp(rate * Group(data - centre)))
    return node


def noise(expr: sp.Expr, definitions: Mapping[sp.Symbol, sp.Expr], has_data: bool) -> sp.Expr:
    """How far rounding can move a quantity that is truly 0, such as the spread of equal values."""
    parts = terms(ungroup(expr))
    if len(parts) > 1:
        return ROUNDING * sp.Add(*map(_size, parts))
    node = definitions.get(parts[0], parts[0])
    if not has_data or not isinstance(node, Total):
        return ZERO
    for factor in factors(node.body):
        base, power = (factor.args[0], 1) if isinstance(factor, sp.Abs) else base_and_exponent(factor)
        if (gap := ungroup(base)).is_Add and (power == 2 or isinstance(factor, sp.Abs)):
            outside, inside = split(node.body / factor, [node.index])
            weight = outside * (node.size if inside == 1 else node.over(inside))
            return Group(ROUNDING * Group(_largest_terms(gap, node))) ** power * weight
    return ZERO


def _size(expr: sp.Expr) -> sp.Expr:
    return sp.Abs(expr, evaluate=False)


def _largest_terms(gap: sp.Expr, node: Total) -> sp.Expr:
    """The sizes of all that is added up in a difference, at its largest over the sample."""
    centre, rest = gap.as_independent(node.index, as_Add=True)
    if centre != 0 and not rest.is_Add and not find(rest, sp.Add):
        return _size(centre)  # the difference is near 0 only if the data are all near the centre

    def bound(part: sp.Expr) -> sp.Expr:
        if not depends(part, [node.index]):
            return _size(part)
        if part.is_Add or part.is_Mul:
            return Group(part.func(*map(bound, part.args)))
        return greatest(*(_size(kind(part, *node.args[1:])) for kind in (Smallest, Largest)))

    return bound(gap)
