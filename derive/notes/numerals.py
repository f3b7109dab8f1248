"""Numbers as a worked example writes them."""

import math
from fractions import Fraction
from typing import Any

import sympy as sp
from sympy.core.symbol import Str

from derive.algebra.nodes import Node
from derive.algebra.notation import chain, words
from derive.algebra.printing.latex import LatexPrinter
from derive.algebra.printing.layout import ATOM, PRODUCT, SUM, Layout, Piece
from derive.notes.document import Inline, Run

DIGITS = 5
GRID_SIDE = 10
DOTS = words("…")
LARGEST_DENOMINATOR = 10**4  # beyond it, a fraction tells the reader nothing


class Numeral(Node):
    """(digits): a decimal that is printed with exactly these digits."""

    @classmethod
    def of(cls, digits: str) -> "Numeral":
        return cls(Str(digits))

    def printed(self, layout: Layout) -> Piece:
        digits, _, power = self.args[0].name.removeprefix("-").partition("e")
        tens = layout.raised("10", sp.Integer(int(power))) if power else ""
        text = digits if not power else tens if digits == "1" else layout.form("scientific", digits, tens)
        if self.args[0].name.startswith("-"):
            return layout.form("negative", text), SUM
        return text, PRODUCT if power else ATOM


class Ratio(Node):
    """(top, bottom): a fraction that the printer does not turn into a decimal."""

    def printed(self, layout: Layout) -> Piece:
        text = layout.fraction((str(abs(self.args[0])), ATOM), (str(self.args[1]), ATOM), True)
        return (layout.form("negative", text) if self.args[0] < 0 else text), SUM  # or 2 1/3 would read as a sum


class PutIn(Node):
    """(number, what it stands for): it takes that one's place in the order, and SymPy does not work it out."""

    def printed(self, layout: Layout) -> Piece:
        return layout.piece(self.args[0])


class Grid(Node):
    """(*rows): a vector or a matrix of numbers. A long one shows its ends."""

    @classmethod
    def of(cls, array: Any) -> "Grid":
        def cells(row: Any) -> sp.Tuple:
            return sp.Tuple(*(DOTS if each is None else _cell(each) for each in _ends(row)))

        if array.ndim == 1:
            return cls(cells(array))
        return cls(*(cells([None] * array.shape[1] if row is None else row) for row in _ends(array)))

    def printed(self, layout: Layout) -> Piece:
        if len(self.args) > 1 and isinstance(layout, LatexPrinter):
            rows = r" \\ ".join(" & ".join(map(layout.show, row)) for row in self.args)
            return rf"\begin{{pmatrix}} {rows} \end{{pmatrix}}", ATOM
        return layout.brackets("; ".join(layout.listed(row) for row in self.args)), ATOM


def _ends(items: Any) -> list[Any]:
    return list(items) if len(items) <= GRID_SIDE else [*items[: GRID_SIDE - 2], None, items[-1]]


def _cell(value: Any) -> sp.Expr:
    return Grid.of(value) if getattr(value, "ndim", 0) else decimal(value)[1]


def exactly(value: Any) -> sp.Rational:
    """The number that was most likely typed: 0.1 is 1/10, and 0.3333333333333333 is 1/3."""
    simple = Fraction(float(value)).limit_denominator(1000)
    fraction = simple if float(simple) == float(value) else Fraction(repr(float(value)))
    return sp.Rational(fraction.numerator, fraction.denominator)


def decimal(value: Any) -> tuple[str, sp.Expr]:
    """The sign, = or approx, and the digits. Rounding keeps two decimal places, however large the number."""
    number = float(value)
    if not math.isfinite(number):
        return "=", sp.oo * sp.sign(number) if math.isinf(number) else words("undefined")
    short = f"{number + 0.0:.12g}"
    if number == 0 or (isinstance(value, sp.Rational) and value == sp.Rational(short)):
        return "=", Numeral.of(short)
    places = max(DIGITS, len(str(int(abs(number)))) + 2) if abs(number) < 1e12 else DIGITS
    return "approx", Numeral.of(f"{number + 0.0:.{places}g}")


def fraction(value: sp.Expr) -> Ratio | None:
    is_telling = value.is_Rational and 1 < value.q <= LARGEST_DENOMINATOR and abs(value.p) < 10**9
    return Ratio(sp.Integer(value.p), sp.Integer(value.q)) if is_telling else None


def plainest(value: sp.Expr) -> tuple[str, sp.Expr]:
    """A decimal if that is exact, else a fraction, else a rounded decimal."""
    sign, digits = decimal(value)
    ratio = fraction(value)
    return ("=", ratio) if ratio is not None and sign != "=" else (sign, digits)


def listing(name: sp.Symbol, value: Any) -> Run:
    """x = (1, 0, 1), with each entry a formula of its own, so that the line can break after any comma."""
    parts = _entry(value)
    return Run([name, " = ", *parts] if isinstance(parts[0], str) else [chain(name, "=", *parts)])


def _entry(value: Any) -> list[Inline]:
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, (list, tuple, range)):
        return ["(", *[part for item in value for part in (", ", *_entry(item))][1:], ")"]
    if isinstance(value, str):
        return [value]
    return [plainest(exactly(value))[1] if math.isfinite(value) else decimal(value)[1]]
