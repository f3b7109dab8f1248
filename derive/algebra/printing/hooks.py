"""Our formulas in SymPy's own printers: `sympy.latex`, and the code that `sympy.lambdify` writes."""

import pickle
from collections.abc import Collection, Iterator, Mapping
from typing import Any

import sympy as sp

from derive.algebra.calculus import GAMMAS, derivative
from derive.algebra.evaluate import evaluate
from derive.algebra.nodes import Foreign, Node, symbols_in
from derive.algebra.printing.latex import LatexPrinter
from derive.algebra.printing.layout import ATOM, Layout, Piece
from derive.algebra.terms import find

# The names that SymPy's code calls, and that an argument of the same name would hide.
CALLED: dict[Any, set[str]] = {
    type(sp.pi): {"pi"},
    type(sp.E): {"e"},
    type(sp.oo): {"inf"},
    sp.Pow: {"sqrt"},
    sp.Abs: {"abs"},
    sp.Max: {"maximum", "reduce"},
    sp.Min: {"minimum", "reduce"},
}
NOT_IN_NUMPY = (sp.polygamma, sp.besseli)


def as_latex(node: sp.Basic, printer: Any) -> str:
    ours = LatexPrinter()
    return ours.within(node, ATOM) if printer._print_level > 1 else ours.show(node)


def as_call(node: sp.Basic, printer: Any) -> str:
    """The code carries the formula itself, so that it needs no other state."""
    names = sorted(symbols_in(node), key=str)
    function = printer._module_format("derive.algebra.indexed.vectorised.lambdified")
    return f"{function}({', '.join([repr(pickle.dumps((node, names))), *map(printer._print, names)])})"


class Whole(Node):
    """(formula): it reads as the formula does, but `sympy.lambdify` leaves all of it to us."""

    def __new__(cls, formula: sp.Expr) -> sp.Expr:  # type: ignore[misc]
        return super().__new__(cls, formula) if symbols_in(formula) else formula

    def doit(self, **hints: Any) -> sp.Expr:
        return self.args[0].doit(**hints)

    def evaluated(self, values: Mapping[sp.Basic, Any], rank: int) -> Any:
        return evaluate(self.args[0], values, rank)

    def differentiated(self, symbol: sp.Symbol) -> sp.Expr:
        return Whole(derivative(self.args[0], symbol))

    def printed(self, layout: Layout) -> Piece:
        return layout.piece(self.args[0])

    def _sympystr(self, printer: Any) -> str:
        text = printer._print(self.args[0])
        return f"({text})" if printer._print_level > 1 else text


def portable(expr: sp.Expr, arrays: Collection[sp.Symbol] = ()) -> sp.Expr:
    """The formula itself, unless SymPy's code for the part outside our nodes would go wrong.

    It would take an unknown pi for the constant, repeat a list in 2*w, miss digamma in NumPy, or overflow in ln(200!).
    """
    outside = list(_outside_our_nodes(expr))
    called = {name for node in outside for name in CALLED.get(type(node), {type(node).__name__})}
    is_hidden = any(name.name in called for name in symbols_in(expr))
    has_lists = not expr.is_Symbol and any(node in arrays for node in outside)
    is_lacking = any(isinstance(node, NOT_IN_NUMPY) for node in outside) and bool(find(expr, Foreign))
    overflows = any(isinstance(node, sp.log) and isinstance(node.args[0], GAMMAS) for node in outside)
    return Whole(expr) if is_hidden or has_lists or is_lacking or overflows else expr


def _outside_our_nodes(expr: sp.Basic) -> Iterator[sp.Basic]:
    if not isinstance(expr, Foreign):
        yield expr
        for arg in expr.args:
            yield from _outside_our_nodes(arg)
