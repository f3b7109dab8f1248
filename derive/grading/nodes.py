"""What students' formulas need beyond the core's nodes, and constructors that work nothing out.

SymPy would compute 9^9^9 exactly. Here a formula keeps the shape that was written, and is only evaluated in floats.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np
import sympy as sp

from derive.algebra.evaluate import Values, evaluate
from derive.algebra.nodes import Entry, Group, Node, Reduction
from derive.algebra.printing.layout import APPLIED, ATOM, PRODUCT, Layout, Piece

CONSTANT = sp.Symbol("const")
EITHER_SIGN = sp.Symbol("±1")
LOST = sp.Symbol("ddof")  # var(x) divides by n in NumPy and by n - 1 in R
STEPS = ((1.0, -1 / 6), (-1.0, 1 / 6), (0.5, 4 / 3), (-0.5, -4 / 3))  # a central difference of the fourth order


def add(terms: Iterable[sp.Expr]) -> sp.Expr:
    return sp.Add._from_args(list(terms), True)


def times(*factors: sp.Expr) -> sp.Expr:
    flat = [part for factor in factors for part in (factor.args if factor.is_Mul else [factor]) if part is not sp.S.One]
    numbers = [part for part in flat if part.is_Rational]
    number = sp.Mul(*numbers)
    return sp.Mul._from_args(([number] if number != 1 else []) + [part for part in flat if not part.is_Rational], True)


def negative(expr: sp.Expr) -> sp.Expr:
    return times(sp.S.NegativeOne, Group(expr) if expr.is_Add else expr)


def minus(left: sp.Expr, right: sp.Expr) -> sp.Expr:
    return add([left, negative(right)])


def power(base: sp.Expr, exponent: sp.Expr) -> sp.Expr:
    if base is sp.E:
        return sp.exp(Group(exponent), evaluate=False)
    if base.is_Pow and base.base.is_Symbol and base.exp is sp.S.Half and exponent.is_Rational:
        return base.base ** (exponent / 2)  # sigma is the root of the working symbol sigma^2
    if base.is_Rational and base != 0 and exponent is sp.S.NegativeOne:
        return 1 / base
    return sp.Pow(base if base.is_Symbol or isinstance(base, Node) else Group(base), exponent, evaluate=False)


def as_product(logarithm: sp.Expr) -> sp.Expr:
    return power(sp.E, logarithm)


def over(top: sp.Expr, bottom: sp.Expr) -> sp.Expr:
    return times(top, power(bottom, sp.S.NegativeOne))


def applied(function: Any, *arguments: sp.Expr) -> sp.Expr:
    held = [each if each.is_Symbol or isinstance(each, Node) else Group(each) for each in arguments]
    return function(*held) if issubclass(function, Node) else function(*held, evaluate=False)


@sp.cacheit
def cost(expr: sp.Basic) -> int:
    """Roughly how many numbers it takes to evaluate."""
    return 1 + sum(map(cost, expr.args)) * (20 if isinstance(expr, Reduction) else 5 if isinstance(expr, Rate) else 1)


@sp.cacheit
def holds(expr: sp.Basic, *kinds: type) -> bool:
    return isinstance(expr, kinds) or any(holds(arg, *kinds) for arg in expr.args)


class Substitution(Node):
    """(body, unknown, value, unknown, value, ...)"""

    def evaluated(self, values: Values, rank: int) -> Any:
        moved = {
            name: evaluate(value, values, rank) for name, value in zip(self.args[1::2], self.args[2::2], strict=True)
        }
        return evaluate(self.args[0], {**values, **moved}, rank)

    def printed(self, printer: Layout) -> Piece:
        pairs = zip(self.args[1::2], self.args[2::2], strict=True)
        places = ", ".join(f"{printer.show(name)} = {printer.show(value)}" for name, value in pairs)
        return f"[{printer.show(self.args[0])} at {places}]", ATOM


class Rate(Node):
    """(body, unknown): the derivative, by finite differences."""

    def evaluated(self, values: Values, rank: int) -> Any:
        body, unknown = self.args
        point = values[unknown]
        width = 2e-3 * np.maximum(np.abs(point), 0.01)
        return sum(w * evaluate(body, {**values, unknown: point + s * width}, rank) for s, w in STEPS) / width

    def printed(self, printer: Layout) -> Piece:
        return f"∂/∂{printer.show(self.args[1])} {printer.within(self.args[0], APPLIED)}", PRODUCT


class Named(Node):
    """(name, definition): x_bar or 0.25, which is printed as it was written."""

    def evaluated(self, values: Values, rank: int) -> Any:
        return evaluate(self.args[1], values, rank)

    def printed(self, printer: Layout) -> Piece:
        name = self.args[0].name
        return (name, ATOM) if self.args[1].is_Rational else printer.piece(sp.Symbol(name))


class Numbered(Entry):
    """x_3 or x_{i+1}, which has no value where the sample has no such place."""

    def evaluated(self, values: Values, rank: int) -> Any:
        data, place = values[self.base], evaluate(self.indices[0], values, rank)
        exists = (place >= 1) & (place <= len(data)) & (place == np.round(place))
        return np.where(exists, data[np.where(exists, place, 1).astype(int) - 1, np.arange(data.shape[-1])], np.nan)


class Ranked(Node):
    """(x, k): the k-th smallest value. A place half-way between two is their midpoint."""

    def evaluated(self, values: Values, rank: int) -> Any:
        ordered, place = np.sort(values[self.args[0]], 0), evaluate(self.args[1], values, rank)
        exists = (place >= 1) & (place <= len(ordered)) & (2 * place == np.round(2 * place))
        ends = (np.where(exists, rounded(place), 1).astype(int) - 1 for rounded in (np.floor, np.ceil))
        return np.where(exists, sum(ordered[end, np.arange(ordered.shape[-1])] for end in ends) / 2, np.nan)

    def printed(self, printer: Layout) -> Piece:
        return f"{printer.show(self.args[0])}_({printer.show(self.args[1])})", ATOM


class Opaque(Node):
    """(name, *arguments): E[x], I(theta), Beta(a, b) or an arg max. It has no value until one is put in its place."""

    @property
    def name(self) -> str:
        return self.args[0].name.removesuffix("()")

    def evaluated(self, values: Values, rank: int) -> Any:
        return np.float64("nan")

    def printed(self, printer: Layout) -> Piece:
        return printer.applied(self.name, *self.args[1:]) if self.args[1:] else (f"{self.name}(…)", ATOM)


class Curve(Opaque):
    """(name, subject, *arguments): L(w), J_i or p(w | D). The subject holds its indices."""

    @property
    def letter(self) -> str:
        return self.name.partition("_")[0]

    def printed(self, printer: Layout) -> Piece:
        name, arguments = self.name.replace("ell", "ℓ"), printer.listed(self.args[2:])
        forms = {"density": f"p({printer.listed(self.args[1].args) or 'D'} | {arguments})", "prior": f"p({arguments})"}
        forms |= {"posterior": f"p({arguments or 'θ'} | D)"}
        return forms.get(name, f"{name}({arguments})" if arguments else name), ATOM


def label(name: str, *arguments: sp.Expr, subject: tuple[sp.Expr, ...] = ()) -> Curve:
    return Curve(sp.Symbol(f"{name}()"), sp.Tuple(*subject), *arguments)


def remark(name: str, *arguments: sp.Expr) -> Opaque:
    return Opaque(sp.Symbol(name), *arguments)
