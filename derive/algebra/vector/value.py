"""The value of a formula in matrix notation, on one small sample. Indices and labels count from 1."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import sympy as sp

from derive.algebra.evaluate import REDUCTIONS, evaluate
from derive.algebra.nodes import Entry, Node, Product, Reduction, Total, log
from derive.algebra.terms import rewrite
from derive.algebra.vector.nodes import Table


class _Slice(Node):
    """An entry that may itself be a vector or a matrix. One number stands for all the entries."""

    def evaluated(self, values: Mapping[sp.Basic, Any], rank: int) -> Any:
        array, *places = (values[arg] if arg.is_Symbol else evaluate(arg, values) for arg in self.args)
        return array[tuple(int(place) - 1 for place in places)] if np.ndim(array) else array


class _Place(Node):
    """An entry that serves as an index. Numbers that serve as labels have their places under another name."""

    def evaluated(self, values: Mapping[sp.Basic, Any], rank: int) -> Any:
        base, *indices = self.args[0].args
        return _Slice(places_of(base) if places_of(base) in values else base, *indices).evaluated(values, rank)


def places_of(name: sp.Symbol | str) -> sp.Symbol:
    return sp.Symbol(f"{name}#")


class _Loop(Node):
    """A sum, product or table whose body may be a vector or a matrix."""

    def evaluated(self, values: Mapping[sp.Basic, Any], rank: int) -> Any:
        node = self.args[0]
        body, index, size, *tests = node.args
        each = ({**values, index: np.float64(at)} for at in range(1, int(evaluate(size, values)) + 1))
        rows = np.array([evaluate(body, at) for at in each if all(evaluate(test, at) for test in tests)])
        operation = next((REDUCTIONS[kind] for kind in type(node).__mro__ if kind in REDUCTIONS), None)
        return operation(rows, axis=0) if operation else rows


def _by_factors(expr: sp.Expr) -> sp.Expr:
    """The logarithm, factor by factor, so that a long product does not underflow."""
    if isinstance(expr, _Loop) and isinstance(node := expr.args[0], Product):
        return _Loop(Total(_by_factors(node.body), *node.args[1:]))
    if expr.is_Pow and isinstance(expr.base, _Slice) and not expr.exp.is_Number:
        return expr.exp * _by_factors(expr.base)
    return expr.args[0] if isinstance(expr, sp.exp) else log(expr)


@sp.cacheit
def _looped(expr: sp.Basic) -> sp.Basic:
    def rule(node: sp.Basic) -> sp.Basic:
        if isinstance(node, sp.log):
            return _by_factors(node.args[0])
        if isinstance(node, Entry):
            return _Slice(node.base, *(_Place(at) if isinstance(at, _Slice) else at for at in node.indices))
        if isinstance(node, sp.Eq) and isinstance(node.lhs, _Slice) and node.rhs.is_Symbol:
            return sp.Eq(_Place(node.lhs), node.rhs, evaluate=False)
        return _Loop(node) if isinstance(node, (Reduction, Table)) else node

    return rewrite(expr, rule)


def value(expr: sp.Basic, values: Mapping[sp.Basic, Any]) -> Any:
    return evaluate(_looped(expr), values)
