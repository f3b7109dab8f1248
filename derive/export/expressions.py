"""Portable expressions as text. A language supplies tables; the defaults are those of the C family."""

import ast
import math
import re
from collections.abc import Mapping
from typing import Any, ClassVar

CHOICE, OR, AND, NOT, COMPARISON, SUM, PRODUCT, SIGNED, POWER, ATOM = range(10)  # how tightly text holds together
ARITHMETIC = {
    **{ast.Add: ("+", SUM), ast.Sub: ("-", SUM)},
    **{ast.Mult: ("*", PRODUCT), ast.Div: ("/", PRODUCT), ast.Mod: ("%", PRODUCT)},
}
COMPARISONS = {ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=", ast.Eq: "==", ast.NotEq: "!="}


class Text(str):
    """In a format string, `{0:6}` is the text, in brackets unless it holds together with a tightness of 6."""

    tightness = ATOM

    def __format__(self, least: str) -> str:
        return f"({self!s})" if least and self.tightness < int(least) else str(self)


def text(content: str, tightness: int = ATOM) -> Text:
    result = Text(content)
    result.tightness = tightness
    return result


Form = str | tuple[str, int]  # a format string over the arguments, with its tightness if it is not a call


class Expressions:
    FORMS: ClassVar[Mapping[str, Form]]  # the functions that the language has, and its syntax
    SIGNS: ClassVar[Mapping[str, str]] = {}  # operators that are spelled otherwise

    def show(self, node: ast.AST) -> Text:
        kinds = (getattr(self, f"_{kind.__name__}", None) for kind in type(node).__mro__)
        return next(filter(None, kinds))(node)

    def form(self, role: str, *parts: str) -> Text:
        return filled(self.FORMS[role], *parts)

    def test(self, condition: ast.expr) -> Text:
        """A condition that is false where it involves nan."""
        return self.show(condition)

    def number(self, value: float) -> str:
        is_round = isinstance(value, float) and value >= 1e6 and float(f"{value:g}") == value
        shortest = f"{value:g}" if is_round else repr(value)
        return re.sub(r"e\+?(-?)0*", r"e\1", shortest)

    def _Constant(self, node: Any) -> Text:
        value = node.value
        if isinstance(value, bool) or math.isnan(value):
            return self.form(str(value).lower())
        size = self.form("inf") if math.isinf(value) else self.number(abs(value))
        return text(f"-{size}", SIGNED) if value < 0 else text(size)

    def _Name(self, node: ast.Name) -> Text:
        return text(node.id)

    def _BinOp(self, node: ast.BinOp) -> Text:
        left, right = self.show(node.left), self.show(node.right)
        if isinstance(node.op, ast.Pow):
            return self.form("power", left, right)
        sign, tightness = ARITHMETIC[type(node.op)]
        return text(f"{left:{tightness}} {self.SIGNS.get(sign, sign)} {right:{tightness + 1}}", tightness)

    def _UnaryOp(self, node: ast.UnaryOp) -> Text:
        if isinstance(node.op, ast.Not):
            return self.form("not", self.test(node.operand))
        return text(f"-{self.show(node.operand):{POWER}}", SIGNED)

    def _Compare(self, node: ast.Compare) -> Text:
        sign = COMPARISONS[type(node.ops[0])]
        left, right = self.show(node.left), self.show(node.comparators[0])
        return text(f"{left:{SUM}} {self.SIGNS.get(sign, sign)} {right:{SUM}}", COMPARISON)

    def _BoolOp(self, node: ast.BoolOp) -> Text:
        sign, tightness = ("&&", AND) if isinstance(node.op, ast.And) else ("||", OR)
        parts = (f"{self.show(part):{NOT if tightness == OR else AND}}" for part in node.values)
        return text(f" {self.SIGNS.get(sign, sign)} ".join(parts), tightness)

    def _IfExp(self, node: ast.IfExp) -> Text:
        return self.form("choice", self.test(node.test), self.show(node.body), self.show(node.orelse))


def filled(form: Form, *parts: str) -> Text:
    """A form that is only its argument holds as tightly as that does."""
    pattern, tightness = (
        (form, getattr(parts[0], "tightness", ATOM) if form == "{0}" else ATOM) if isinstance(form, str) else form
    )
    return text(pattern.format(*(part if isinstance(part, Text) else text(part) for part in parts)), tightness)


def calls(names: str, prefix: str = "") -> dict[str, Form]:
    """Functions of one argument that keep their names."""
    return {name: f"{prefix}{name}({{0}})" for name in names.split()}
