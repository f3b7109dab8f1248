"""Sums and derivatives of formulas that are written entry by entry.

Such a formula holds only numbers: entries with all their indices, sums, and two functions of a matrix that is written
out as a `Table`: its log-determinant, and an entry of its inverse.
"""

from collections.abc import Collection, Iterator, Sequence

import sympy as sp

from derive.algebra.calculus import derivative
from derive.algebra.indexed.nodes import InverseEntry, LogDeterminant, Range, Table, indices_of
from derive.algebra.nodes import Binder, Entry, Indicator, Total, relation, symbols_in
from derive.algebra.terms import ZERO, bare, bracketed, depends, factors, rewrite, split, substitute, terms, without


def delta(left: sp.Expr, right: sp.Expr) -> sp.Expr:
    """1{left = right}"""
    return sp.S.One if left == right else Indicator(relation(sp.Eq, left, right))


def summed(body: sp.Expr, *ranges: Range) -> sp.Expr:
    """The sum over the ranges, with the first outermost. What does not hold an index stands in front of its sum."""
    for index, size in reversed(ranges):
        body = sp.Add(*(_summed_term(term, index, size) for term in terms(body)))
    return body


def _summed_term(term: sp.Expr, index: sp.Symbol, size: sp.Expr) -> sp.Expr:
    for factor in factors(term):
        if (place := _place_picked(factor, index)) is not None:  # the sum of 1{j = k} f(j) is f(k)
            return _put(without(term, factor), index, place)
    outside, inside = split(term, [index])
    return outside * (size if inside == 1 else Total(bare(inside), index, size))


def _place_picked(factor: sp.Expr, index: sp.Symbol) -> sp.Expr | None:
    if not isinstance(factor, Indicator) or not isinstance(test := factor.args[0], sp.Eq) or index not in test.args:
        return None
    other = test.rhs if test.lhs == index else test.lhs
    return other if (other.is_Symbol or isinstance(other, Entry)) and not depends(other, [index]) else None


def picked(term: sp.Expr, free: Sequence[sp.Symbol]) -> sp.Expr:
    """1{g[i] = k} 1{g[i] = l} f(θ[g[i]]) -> 1{g[i] = k} 1{l = k} f(θ[k]), with the earliest free index that will do."""
    for index in free:
        for mark in (each for each in factors(term) if isinstance(each, Indicator)):
            if isinstance(test := mark.args[0], sp.Eq) and index in test.args and mark in factors(term):
                other = test.rhs if test.lhs == index else test.lhs
                if other not in free[: free.index(index)]:
                    term = delta(other, index) * _put(without(term, mark), other, index)
    return _without_repeats(term)


def _put(term: sp.Expr, old: sp.Expr, new: sp.Expr) -> sp.Expr:
    """Without the factor 1{k = k} that this may leave."""
    term, certain = substitute(term, {old: new}), Indicator(relation(sp.Eq, new, new))
    return without(term, certain) if certain in factors(term) else term


def gradient(expr: sp.Expr, variable: sp.Expr) -> sp.Expr:
    """The derivative in a number, or in one entry w[k] of an array. The indices of that entry stay free."""
    return _gradient(kept_apart(expr, indices_of(variable)), variable)


def kept_apart(expr: sp.Expr, free: Collection[sp.Basic]) -> sp.Expr:
    """With another index for each sum that would capture one of these."""

    def apart(node: sp.Basic) -> sp.Basic:
        if not isinstance(node, Binder) or node.index not in free:
            return node
        return type(node)(*substitute(sp.Tuple(*node.args), {node.index: sp.Dummy()}).args)

    return rewrite(expr, apart) if free else expr


@sp.cacheit
def _gradient(expr: sp.Expr, variable: sp.Expr) -> sp.Expr:
    """The chain rule. The rules for numbers do all but the parts that have indices of their own."""
    name = variable.base if isinstance(variable, Entry) else variable
    if not depends(expr, [name]):
        return ZERO
    if expr.is_Add:
        return sp.Add(*(_gradient(term, variable) for term in expr.args))
    names = {part: sp.Dummy() for part in _parts(expr, name)}
    plain, parts = substitute(expr, names), {stand_in: part for part, stand_in in names.items()}
    found = []
    for part, stand_in in names.items():
        outer = bracketed(substitute(derivative(plain, stand_in), parts))
        found += [_without_repeats(outer * term) for term in terms(_of_part(part, variable))]
    return sp.Add(*found)


def _parts(expr: sp.Basic, name: sp.Symbol) -> Iterator[sp.Expr]:
    if name not in symbols_in(expr):
        return
    if isinstance(expr, (sp.Symbol, Entry, Total, LogDeterminant, InverseEntry)):
        yield expr
        return
    for arg in expr.args:
        yield from _parts(arg, name)


def _without_repeats(term: sp.Expr) -> sp.Expr:
    """1{c}**2 -> 1{c}"""
    return sp.Mul(*(each.base if each.is_Pow and isinstance(each.base, Indicator) else each for each in factors(term)))


def _of_part(part: sp.Expr, variable: sp.Expr) -> sp.Expr:
    if isinstance(part, (sp.Symbol, Entry)):
        return sp.Mul(*map(delta, indices_of(part), indices_of(variable)))
    if isinstance(part, Total):
        return summed(_gradient(part.body, variable), part.args[1:])
    matrix, p, q = part.args[0], sp.Dummy(), sp.Dummy()
    if isinstance(part, LogDeterminant):  # d ln|M| = tr(M⁻¹ dM)
        weight = InverseEntry(matrix, q, p)
    else:  # d M⁻¹ = -M⁻¹ dM M⁻¹
        weight = -InverseEntry(matrix, part.args[1], p) * InverseEntry(matrix, q, part.args[2])
    change, size = _gradient(entry_of(matrix, p, q), variable), matrix.args[2]
    return summed(sp.Add(*(weight * term for term in terms(change))), (p, size), (q, size))


def entry_of(table: sp.Expr, *places: sp.Expr) -> sp.Expr:
    """The body of nested tables, at these places."""
    for place in places:
        assert isinstance(table, Table)
        table = substitute(table.body, {table.index: place})
    return table
