"""Formulas in the SQL that DuckDB, PostgreSQL and Spark share.

NULL stands for nan. The engines stop at the first log(0) or 1/0, which would lose every other group, so each such
operation is written to have a value. Their own NaN is greater than any number, so it is kept out of comparisons.
"""

import ast
from typing import Any

from derive.errors import UnsupportedError
from derive.export import library
from derive.export.expressions import COMPARISON, PRODUCT, Expressions, Text, text
from derive.export.sql.inlining import inlined
from derive.export.tree import callee, names_in

INFINITY, NAN = "CAST('Infinity' AS FLOAT)", "CAST('NaN' AS FLOAT)"


class SqlFormulas(Expressions):
    """Unless `has_choices`, 1/0 is NULL: nothing could turn its infinity into an estimate."""

    SIGNS = {"&&": "AND", "||": "OR"}
    FORMS = {
        **{name: f"{name.upper()}({{0}})" for name in ("abs", "atan", "round", "sign")},
        **{name: f"{name.upper()}(CASE WHEN ABS({{0}}) < 1e308 THEN {{0}} END)" for name in ("sin", "cos")},
        "log": f"CASE WHEN {{0:5}} > 0 THEN LN({{0}}) WHEN {{0:5}} = 0 THEN -{INFINITY} END",
        "exp": f"CASE WHEN {{0:5}} < -700 THEN 0e0 WHEN {{0:5}} < 709 THEN EXP({{0}}) ELSE {{0:6}} * {INFINITY} END",
        "sqrt": "SQRT(CASE WHEN {0:5} >= 0 THEN {0} END)",
        "floor": "CASE WHEN ABS({0}) < 1e15 THEN FLOOR({0}) * EXP(0) ELSE {0} END",
        "power": "CASE WHEN {0:5} > 0 OR ({0:5} = 0 AND {1:5} >= 0) OR ({0:5} < 0 AND {1:5} = ROUND({1})) "
        "THEN POWER({0}, {1}) END",
        **{
            "isfinite": (f"ABS({{0}}) < {INFINITY}", COMPARISON),
            "isnan": (f"NULLIF({{0}}, {NAN}) IS NULL", COMPARISON),
        },
        **{"true": "TRUE", "false": "FALSE", "inf": INFINITY, "nan": "NULL", "real": "{0}"},
        **{"not": ("{0:9} IS NOT TRUE", COMPARISON)},
    }

    def __init__(self, has_choices: bool) -> None:
        self.has_choices = has_choices
        self.unbounded: set[str] = set()  # columns that may be infinite or NaN

    def number(self, value: float) -> str:
        """Without an exponent, 0.5 would be a decimal."""
        shown = super().number(value)
        return shown if isinstance(value, int) or "e" in shown else f"{shown.removesuffix('.0')}e0"

    def real(self, node: ast.expr) -> Text:
        """A value that stands alone must not be an integer, which PostgreSQL would divide with rounding."""
        is_integer = isinstance(node, ast.Constant) and type(node.value) is int
        return self.show(ast.Constant(float(node.value)) if is_integer else node)  # type: ignore[attr-defined]

    def may_be_infinite(self, node: ast.expr) -> bool:
        return INFINITY in self.show(node) or not self.unbounded.isdisjoint(names_in([node]))

    def _Compare(self, node: ast.Compare) -> Text:
        left, right = (
            ast.Name(f"NULLIF({self.show(side)}, {NAN})")
            if self.has_choices and not isinstance(side, ast.Constant) and self.may_be_infinite(side)
            else side
            for side in (node.left, *node.comparators)
        )
        return text(super()._Compare(ast.Compare(left, node.ops, [right])).replace(" == ", " = "), COMPARISON)

    def _BinOp(self, node: ast.BinOp) -> Text:
        left, right = node.left, node.right
        if isinstance(node.op, ast.Pow) and isinstance(right, ast.Constant) and type(right.value) is int:
            return text(
                f"POWER({self.show(left) if right.value > 0 else f'NULLIF({self.show(left)}, 0)'}, {right.value})"
            )
        if not isinstance(node.op, ast.Div):
            return super()._BinOp(node)
        top, bottom = self.real(left) if isinstance(right, ast.Constant) else self.show(left), self.show(right)
        if _is_never_zero(right):
            return text(f"{top:6} / {bottom:7}", PRODUCT)
        if self.has_choices:
            return text(f"CASE WHEN {bottom:5} = 0 THEN {top:6} * {INFINITY} ELSE {top:6} / {bottom:7} END")
        return text(f"{top:6} / NULLIF({bottom}, 0)", PRODUCT)

    def _Call(self, node: Any) -> Text:
        name = node.func.id
        if name == "where":
            return text(f"CASE {self._branches(node)} END")
        if name in self.FORMS:
            return self.form(name, *map(self.real, node.args))
        if not library.is_elementwise(name):
            raise UnsupportedError(
                f"this estimator needs the function {name}, which SQL lacks; choose another language"
            )
        return self.show(inlined(library.routine(name, {})[-1], node.args))

    def _branches(self, node: Any) -> str:
        if callee(node) != "where":
            return f"ELSE {self.real(node)}"
        condition, value, otherwise = node.args
        return f"WHEN {self.show(condition)} THEN {self.real(value)} {self._branches(otherwise)}"


def _is_never_zero(node: ast.expr) -> bool:
    """Numbers and sizes. The size of an empty sample is NULL."""
    if isinstance(node, ast.BinOp):
        return isinstance(node.op, (ast.Add, ast.Mult)) and _is_never_zero(node.left) and _is_never_zero(node.right)
    if isinstance(node, ast.Constant):
        return node.value > 0  # type: ignore[operator]
    return callee(node) == "real"
