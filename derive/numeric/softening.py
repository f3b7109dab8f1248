"""Kinks and coupled bounds made smooth, by a softness that the search takes to 0."""

from collections.abc import Callable, Mapping
from functools import reduce
from itertools import combinations

import sympy as sp

from derive.algebra.collecting import collect
from derive.algebra.nodes import (
    All,
    Either,
    Entry,
    Group,
    Indicator,
    Largest,
    Smallest,
    Total,
    cases,
    greatest,
    least,
    log,
    relation,
    symbols_in,
)
from derive.algebra.terms import (
    ONE,
    ZERO,
    Symbols,
    depends,
    find,
    is_inequality,
    rebuild,
    rewrite,
    slack,
    substitute,
    ungroup,
)
from derive.numeric.stable import Frozen, stable

NO_ROOM = sp.Rational(1, 10**100)  # an observation may leave none whatever the unknowns are, as a rate b*t[i] at t = 0


def softened(expr: sp.Expr, unknowns: Symbols, softness: sp.Expr) -> sp.Expr:
    """|z| -> sqrt(z**2 + softness**2), and each choice a smooth blend, so that Newton's method applies."""

    def size(z: sp.Expr) -> sp.Expr:
        return sp.sqrt(Group(z) ** 2 + softness**2)

    def rule(node: sp.Expr) -> sp.Expr:
        if not depends(node, unknowns):
            return node
        if isinstance(node, sp.Abs):
            return size(node.args[0])
        if isinstance(node, (sp.Max, sp.Min)):
            side = 1 if isinstance(node, sp.Max) else -1
            return reduce(lambda a, b: Group(a + b + side * size(a - b)) / 2, node.args)
        if isinstance(node, Indicator):
            return _weight(node.args[0], unknowns, softness)
        if isinstance(node, sp.Piecewise) and any(depends(pair.cond, unknowns) for pair in node.args):
            weights = [_weight(pair.cond, unknowns, softness) for pair in node.args[:-1]]
            return _blended([pair.expr for pair in node.args], weights)
        return node

    hidden = _stand_ins(expr)
    return substitute(rewrite(substitute(expr, hidden), rule), {name: node for node, name in hidden.items()})


def in_units(expr: sp.Basic, units: Mapping[sp.Basic, sp.Symbol]) -> sp.Basic:
    """|z| -> u * |z/u| for each kink that has a unit u, so that one softness suits them all."""
    if isinstance(expr, Frozen):
        return expr
    parts = [in_units(arg, units) for arg in expr.args]
    if expr not in units:
        return rebuild(expr, parts)
    scaled = rebuild(expr, [Group(part) / units[expr] for part in parts])
    return scaled if isinstance(expr, sp.Rel) else units[expr] * scaled


def _stand_ins(expr: sp.Expr) -> dict[sp.Expr, sp.Expr]:
    """A frozen choice is no kink. Its stand-in holds the same symbols, so that it stays under its sum."""
    return {node: Entry(sp.Dummy(), *symbols_in(node)) for node in find(expr, Frozen)}


def turns(expr: sp.Expr, unknown: sp.Symbol) -> list[tuple[sp.Basic, sp.Expr]]:
    """Each node that makes a kink or a jump, with the quantity that changes sign there."""
    expr = substitute(expr, _stand_ins(expr))
    found = [(node, node.args[0]) for node in find(expr, sp.Abs, [unknown])]
    for node in find(expr, (sp.Rel, sp.Max, sp.Min), [unknown]):
        found += [(node, first - second) for first, second in combinations(node.args, 2)]
    return [(node, turn) for node, turn in found if depends(turn, [unknown])]


def root_of(turn: sp.Expr, unknown: sp.Symbol) -> sp.Expr | None:
    """t[i] - 2*c -> t[i]/2. None unless it is linear in the unknown."""
    line = collect(turn, [unknown])
    return ungroup(-line.get(ONE, ZERO) / line[unknown]) if line.keys() - {ONE} == {unknown} else None


def _weight(condition: sp.Basic, unknowns: Symbols, softness: sp.Expr) -> sp.Expr:
    """From 0 to 1 as the condition comes to hold, within the softness of its edge."""
    if isinstance(condition, (All, Either)):
        weights = [_weight(part, unknowns, softness) for part in condition.args]
        return sp.Mul(*weights) if isinstance(condition, All) else 1 - sp.Mul(*(1 - each for each in weights))
    if not is_inequality(condition) or not depends(condition, unknowns):
        return Indicator(condition)
    t = Group(greatest(-ONE, least(ONE, Group(slack(condition)) / softness)))
    return Group(2 + 3 * t - t**3) / 4


def _blended(values: list[sp.Expr], weights: list[sp.Expr]) -> sp.Expr:
    """Each branch has its weight of what the earlier ones leave. Without a share it may have no value."""
    left, parts = ONE, []
    for value, weight in zip(values, [*weights, ONE], strict=True):
        share = left * weight
        parts.append(cases((share * Group(value), relation(sp.Gt, share, 0)), (ZERO, sp.true)))
        left *= Group(1 - weight)
    return Group(sp.Add(*parts))


def barrier(bound: sp.Basic, unknowns: Symbols) -> sp.Expr:
    """The logarithm of the room that a bound leaves; for a bound on an extreme, its mean over the observations."""
    return _of_room(lambda room: log(stable(room) + NO_ROOM), bound, unknowns)


def shortfall(bound: sp.Basic, unknowns: Symbols, margin: sp.Expr, scale: sp.Expr) -> sp.Expr:
    """The square of what a bound lacks of leaving that much room, in units of the scale."""
    return _of_room(lambda room: least(Group(room) / scale - margin, ZERO) ** 2, bound, unknowns)


def _of_room(function: Callable[[sp.Expr], sp.Expr], bound: sp.Basic, unknowns: Symbols) -> sp.Expr:
    room = slack(bound)
    for extreme in find(room, (Smallest, Largest), unknowns):
        return Total(function(substitute(room, {extreme: extreme.body})), *extreme.args[1:]) / extreme.size
    return function(room)
