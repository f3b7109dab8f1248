"""The rules of sums over a sample, and the names that the sums are given."""

import math

import sympy as sp

from derive.algebra.collecting import collect, distribute, expand, factored_out, gather
from derive.algebra.logs import open_powers
from derive.algebra.nodes import All, Either, Group, Indicator, Total, all_of, relation, symbols_in
from derive.algebra.signs import Facts
from derive.algebra.terms import (
    Symbols,
    bracketed,
    depends,
    factors,
    find,
    find_outside_sums,
    group,
    rewrite,
    size,
    split,
    substitute,
    terms,
    ungroup,
    without,
)

OPPOSITES = {sp.Lt: sp.Ge, sp.Le: sp.Gt, sp.Gt: sp.Le, sp.Ge: sp.Lt, sp.Eq: sp.Ne, sp.Ne: sp.Eq}
MAX_COMBINATIONS = 6
Names = dict[sp.Expr, sp.Expr]  # a sum -> what is written in its place


def total(body: sp.Expr, index: sp.Symbol, count: sp.Expr, names: Names, unknowns: Symbols = ()) -> sp.Expr:
    """The sum of a*x[i] + b -> a*sum(x[i]) + n*b. Brackets that mix data and unknowns stay closed."""
    parts = []
    for term in terms(body):
        outside, inside = split(term, [index])
        plain = inside.args[0] if isinstance(inside, Group) else inside
        if inside == 1:
            summed = count
        elif named := _named(Total(plain, index, count), names):
            summed = named
        elif plain.is_Add and not depends(plain, unknowns):
            summed = total(plain, index, count, names)
        else:
            summed = Total(plain, index, count)
        parts.append(sp.Mul(outside, group(summed)))
    return sp.Add(*parts)


def _named(node: Total, names: Names) -> sp.Expr | None:
    plain = node.over(ungroup(node.body))
    opposite = node.over(-plain.body)
    return names.get(plain) or (-names[opposite] if opposite in names else None)


def resum(expr: sp.Expr, names: Names, unknowns: Symbols) -> sp.Expr:
    """Apply the sum rules again, after a substitution or a derivative has changed the summands."""

    def rule(node: sp.Expr) -> sp.Expr:
        if not isinstance(node, Total) or node in names:
            return names.get(node, node)
        if node.body.is_Add and depends(node, unknowns):
            return node
        if not node.body.is_Add and split(node.body, [node.index])[0] == 1 and depends(node.body, [node.index]):
            return _named(node, names) or node
        return total(node.body, node.index, node.size, names, unknowns)

    return rewrite(expr, rule)


def open_sums(expr: sp.Expr, unknown: sp.Symbol, unknowns: Symbols, facts: Facts, names: Names) -> sp.Expr:
    """sum(x[i]*(y[i] - w*x[i])) -> sum(x[i]*y[i]) - w*sum(x[i]**2). A sum that holds on to the unknown stays."""

    def rule(node: sp.Expr) -> sp.Expr:
        if not isinstance(node, Total) or not depends(node, [unknown]):
            return node
        parts = collect(open_powers(node.body, facts, [unknown]), unknowns)
        opened = sp.Add(*(total(_spread(part, data), node.index, node.size, names) for part, data in parts.items()))
        return node if find(opened, Total, [unknown]) else opened

    return rewrite(expr, rule)


def _spread(part: sp.Expr, data: sp.Expr) -> sp.Expr:
    return part * group(data) if all(symbols_in(term) for term in terms(data)) else distribute(part, data)


def merged_sums(expr: sp.Expr) -> sp.Expr:
    """sum(d*u) + sum((1 - d)*u) -> sum(u): the terms that hold a sum over one index, as a single sum."""
    held = {term: node for term in terms(expr) for node in factors(term) if isinstance(node, Total)}
    if len(held) < 2 or len({node.index for node in held.values()}) > 1:
        return expr
    body = expand(sp.Add(*(term / node * node.body for term, node in held.items())))
    return expr - sp.Add(*held) + next(iter(held.values())).over(factored_out(body))


def cases_as_indicators(expr: sp.Expr, unknowns: Symbols) -> sp.Expr:
    """cases(a if c, b) -> a*1{c} + b*(1 - 1{c}), where the data alone decide c. The sums then become counts."""
    parts = []
    for term in terms(expr):
        choices = (node for node in find_outside_sums(term, sp.Piecewise) if depends(node, unknowns))
        decided = [node for node in choices if not any(depends(pair.cond, unknowns) for pair in node.args)]
        widest = max((_combinations(each, decided) for each in decided), default=0)
        if not decided or _combinations(term, decided) > max(widest, MAX_COMBINATIONS):
            parts.append(substitute(term, {each: _in_place(each) for each in decided}))
            continue
        choice = decided[0]
        for value, chosen in zip((pair.expr for pair in choice.args), _indicators(choice), strict=True):
            branch = (
                distribute(without(term, choice), value)
                if choice in factors(term)
                else substitute(term, {choice: value})
            )
            parts.append(distribute(bracketed(chosen), cases_as_indicators(branch, unknowns)))
    return sp.Add(*parts)


def _combinations(expr: sp.Basic, choices: list[sp.Piecewise]) -> int:
    """Of their branches: those of one choice add up, and those of choices side by side multiply."""
    if expr in choices:
        return sum(_combinations(pair.expr, choices) for pair in expr.args)
    return math.prod(_combinations(arg, choices) for arg in expr.args)


def _in_place(choice: sp.Piecewise) -> sp.Expr:
    """cases(a if c, b) -> a*1{c} + b*(1 - 1{c}), if each branch has a value even where it is not taken."""
    values = [pair.expr for pair in choice.args]
    if find(sp.Tuple(*values), (sp.Pow, sp.Function)):
        return choice
    return sp.Add(*(value * bracketed(chosen) for value, chosen in zip(values, _indicators(choice), strict=True)))


def _indicators(choice: sp.Piecewise) -> list[sp.Expr]:
    """For each branch, what is 1 where it is taken. Conditions that exclude each other leave the rest to the last."""
    *conditions, _ = (pair.cond for pair in choice.args)
    is_table = all(
        isinstance(each, sp.Eq) and each.rhs.is_Number and each.lhs == conditions[0].lhs for each in conditions
    )
    if len(conditions) == 1 or (is_table and len(set(conditions)) == len(conditions)):
        return [*map(Indicator, conditions), 1 - sp.Add(*map(Indicator, conditions))]
    indicators, passed = [], list[sp.Basic]()
    for condition in conditions:
        indicators.append(Indicator(all_of(*passed, condition)))
        opposite = _negated(condition)
        passed = [*(each for each in passed if not Facts([opposite]).holds(each)), opposite]
    return [*indicators, Indicator(all_of(*passed))]


def _negated(condition: sp.Basic) -> sp.Basic:
    if isinstance(condition, (All, Either)):
        return (Either if isinstance(condition, All) else All)(*map(_negated, condition.args))
    return relation(OPPOSITES[type(condition)], *condition.args)


def regroup(expr: sp.Expr, unknowns: Symbols) -> sp.Expr:
    """y - (a - w*c) - w*x -> (y - a) - w*(x - c), in every bracket: this keeps the data centred."""

    def rule(node: sp.Expr) -> sp.Expr:
        if not node.is_Add or not depends(node, unknowns):
            return node
        parts = collect(node, unknowns)
        if not all(part == 1 or part in unknowns for part in parts):
            return gather(node, unknowns)
        centred = sp.Add(*(part * group(ungroup(data)) for part, data in parts.items()))
        return centred if size(centred) <= size(node) + 2 else node

    return rewrite(expr, rule)
