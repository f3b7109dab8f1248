"""Formulas as Python expressions, in which whatever occurs twice is worked out once.

A `Code` is a template and its operands. Equal operations are equal tuples, also where they are only part of a formula.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from derive.algebra.functions import FUNCTIONS
from derive.algebra.nodes import All, Either, Entry, Group
from derive.algebra.terms import base_and_exponent, factors, is_negated
from derive.numeric.compiler import kernels
from derive.numeric.stable import Log1p

OPERATORS = {sp.Lt: "<", sp.Le: "<=", sp.Gt: ">", sp.Ge: ">=", All: "&", Either: "|"}
QUICKER: dict[type, Callable[..., Any]] = {sp.Abs: abs, sp.loggamma: kernels.log_gamma}
LOGS = (sp.log, Log1p)


class Code(NamedTuple):
    template: str
    operands: tuple["Code", ...] = ()


def joined(operator: str, operands: Iterable[Code]) -> Code:
    return reduce(lambda left, right: Code(f"({{}} {operator} {{}})", (left, right)), operands)


def tuple_of(items: Iterable[str]) -> str:
    return f"({''.join(f'{item}, ' for item in items)})"


def body(results: Sequence[Code]) -> tuple[list[str], list[str]]:
    """The lines that work out the shared parts, and the results in terms of those."""
    uses, texts, lines = Counter[Code](), dict[Code, str](), list[str]()

    def count(code: Code) -> None:
        uses[code] += 1
        for operand in code.operands if uses[code] == 1 else ():
            count(operand)

    def text(code: Code) -> str:
        if code not in texts:
            texts[code] = code.template.format(*map(text, code.operands))
            if code.operands and (uses[code] > 1 or len(texts[code]) > 400):
                lines.append(f"t{len(lines)} = {texts[code]}")
                texts[code] = f"t{len(lines) - 1}"
        return texts[code]

    for result in results:
        count(result)
    return lines, [text(result) for result in results]


@sp.cacheit
def has_data(expr: sp.Basic) -> bool:
    return isinstance(expr, Entry) or any(map(has_data, expr.args))


class Printer:
    """Only generated names are written; numbers and functions go into the namespace."""

    def __init__(self) -> None:
        self.namespace: dict[str, Any] = {}
        self.known: dict[sp.Basic, Code] = {}
        self._names: dict[sp.Basic, str] = {}
        self._constants: dict[Any, str] = {}

    def name(self, symbol: sp.Basic) -> str:
        return self._names.setdefault(symbol, f"v{len(self._names)}")

    def constant(self, value: Any) -> str:
        key = repr(value) if isinstance(value, np.generic) else id(value)
        self.namespace[name := self._constants.setdefault(key, f"c{len(self._constants)}")] = value
        return name

    def call(self, function: Callable[..., Any], *operands: Code) -> Code:
        return Code(f"{self.constant(function)}({', '.join(['{}'] * len(operands))})", operands)

    def function(self, parameters: Iterable[str], results: Sequence[Code], first: Sequence[str] = ()) -> Any:
        """A function that runs the `first` lines and returns the results."""
        lines, texts = body(results)
        source = [f"def run({', '.join(parameters)}):", *first, *lines, f"return {tuple_of(texts)}"]
        exec("\n    ".join(source), self.namespace)
        return self.namespace.pop("run")

    def code(self, expr: sp.Basic) -> Code:
        if expr not in self.known:
            self.known[expr] = self._code(expr)
        return self.known[expr]

    def _code(self, expr: sp.Basic) -> Code:
        kind = type(expr)
        if expr.is_Symbol or kind is Entry:
            return Code(self.name(expr.base if kind is Entry else expr))
        if not expr.args:
            return Code(self.constant(_number(expr)))
        if kind is Group:
            return self.code(expr.args[0])
        if kind is sp.Add:
            return self._sum(expr)
        if kind in (sp.Mul, sp.Pow):
            return self._product(expr)
        if isinstance(expr, sp.Piecewise):
            return self._cases(np.where if has_data(expr) else kernels.choose, *expr.args)
        if kind is sp.polygamma:
            return self.call(kernels.polygamma(int(expr.args[0])), self.code(expr.args[1]))
        if kind is sp.Eq and isinstance(expr.rhs, sp.floor) and expr.rhs.args[0] == expr.lhs:
            return self.call(kernels.is_whole, self.code(expr.lhs))
        operands = map(self.code, expr.args)
        if kind in OPERATORS:
            return joined(OPERATORS[kind], operands)
        if kind in (sp.Max, sp.Min):
            return reduce(lambda a, b: self.call(kernels.greater if kind is sp.Max else kernels.lesser, a, b), operands)
        return self.call(QUICKER.get(kind) or FUNCTIONS[kind], *operands)

    def _sum(self, expr: sp.Expr) -> Code:
        first, *others = sorted(expr.args, key=is_negated)
        code = self.code(first)
        for term in others:
            code = joined("-", [code, self.code(-term)]) if is_negated(term) else joined("+", [code, self.code(term)])
        return code

    def _cases(self, choose: Callable[..., Any], first: Any, *others: Any) -> Code:
        """With data, `choose` must give a value for every observation even where a plain number is chosen."""
        if first.cond == sp.true:
            return self.code(first.expr)
        otherwise = self._cases(choose, *others) if others else self.code(sp.nan)
        return self.call(choose, self.code(first.cond), self.code(first.expr), otherwise)

    def _product(self, expr: sp.Expr) -> Code:
        """Numbers are multiplied together before they meet the data."""
        parts = sorted(factors(expr), key=has_data)
        logs = [part for part in parts if isinstance(part, LOGS)]
        if logs and not all(part.is_number or part is logs[-1] for part in parts):
            return self.call(kernels.weighted, self.code(expr / logs[-1]), self.code(logs[-1]))
        if parts[0] == -1 and not any(base_and_exponent(part)[1].is_negative for part in parts):
            return Code("(-{})", (self.code(-expr),))
        above, below = list[Code](), list[Code]()
        for base, exponent in map(base_and_exponent, parts):
            if base.is_Rational and exponent == 1 and not has_data(expr):
                if base.p != 1:
                    above.append(self.code(sp.Integer(base.p)))
                if base.q != 1:
                    below.append(self.code(sp.Integer(base.q)))
            elif exponent.is_Number and exponent < 0 and has_data(expr) and self.multiplies(base):
                above.append(self.power(self.inverse(base), -exponent))
            elif exponent.is_Number and exponent < 0:
                below.append(self.power(self.code(base), -exponent))
            else:
                above.append(self.power(self.code(base), exponent))
        return joined("/", [joined("*", above or [self.code(sp.S.One)]), *below])

    def multiplies(self, divisor: sp.Expr) -> bool:
        """Whether to multiply the data by a reciprocal. That is quicker, but 49 * (1/49) is not 1."""
        return False

    def inverse(self, expr: sp.Expr) -> Code:
        return joined("/", [self.code(sp.S.One), self.code(expr)])

    def power(self, base: Code, exponent: sp.Expr) -> Code:
        if exponent == 1:
            return base
        if exponent == sp.S.Half:
            return self.call(np.sqrt, base)
        if exponent.is_Rational and exponent.q <= 2 and 1 < exponent <= 6:
            return joined("*", [self.power(base, exponent - 1), base])
        return joined("**", [base, self.code(exponent)])


def _number(atom: sp.Basic) -> np.generic:
    if atom is sp.true or atom is sp.false:
        return np.bool_(bool(atom))
    return np.float64(atom if atom.is_extended_real else "nan")
