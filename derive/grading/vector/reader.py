"""Matrix notation: X^T X, N_k, x_{ij} and mu_{c_i}."""

from functools import reduce
from itertools import permutations
from typing import Any

import numpy as np
import sympy as sp
from lark import Token, Tree

from derive.algebra.evaluate import Values
from derive.algebra.nodes import Entry, Node, Total
from derive.algebra.printing.layout import APPLIED, ATOM, Layout, Piece
from derive.algebra.terms import find
from derive.algebra.vector.nodes import (
    AbsoluteNorm,
    Blocks,
    Determinant,
    Diagonal,
    Operation,
    SquaredNorm,
    Stacked,
    Times,
    Trace,
    Transpose,
)
from derive.grading.nodes import At, Opaque, over
from derive.grading.reading import calls, names
from derive.grading.reading.rates import is_differential
from derive.grading.reading.reader import Reader, Row, is_transpose
from derive.grading.reading.syntax import Part, Unreadable, factors_of, is_bracket, items, kind, leaves, opened, spelled
from derive.grading.reading.vocabulary import is_index, key_of

IDENTITY = sp.Symbol("I")
OF_MATRICES = {"diagonal": Diagonal, "trace": Trace, "determinant": Determinant}


class Inverted(Operation):
    FORMS, INNER, HOLDS = ("{0}^{{-1}}", "{0}⁻¹"), ATOM, APPLIED

    def apply(self, *values: Any) -> Any:
        return np.linalg.inv(values[0]) if np.ndim(values[0]) == 2 else 1 / values[0]


class SideBySide(Times):
    """Two vectors side by side are multiplied entry by entry."""

    def apply(self, *values: Any) -> Any:
        return reduce(lambda a, b: a * b if np.ndim(a) == np.ndim(b) == 1 else Times.apply(self, a, b), values)


class Extent(Node):
    """(array, axis): the length of an axis, or the number of categories where one number stands for the whole array."""

    def evaluated(self, values: Values, rank: int) -> Any:
        shape = np.shape(values[self.args[0]])
        return np.float64(shape[int(self.args[1])]) if shape else values[sp.Symbol("K")]

    def printed(self, printer: Layout) -> Piece:
        return "…", ATOM


class VectorReader(Reader):
    MAX_COST = 20_000  # its sums are loops

    def multiplied(self, factors: list[sp.Expr]) -> sp.Expr:
        return SideBySide(*factors) if len(factors) > 1 else factors[0]

    def inner(self, left: sp.Expr, right: sp.Expr, place: Token) -> sp.Expr:
        return SquaredNorm(left) if left == right else Times(Transpose(left), right)

    def size_of(self, body: sp.Expr, index: sp.Symbol, upper: sp.Expr | None) -> sp.Expr | None:
        if upper is not None and upper.is_Symbol:
            return upper
        axes = [
            (entry.base, at) for entry in find(body, Entry) for at, place in enumerate(entry.indices) if place == index
        ]
        [count] = self.words.sizes.values()
        return Extent(axes[0][0], sp.Integer(axes[0][1])) if axes else count

    def next(self, row: Row) -> tuple[list[sp.Expr], Row]:
        atom, scripts = opened(row[0]) if kind(row[0]) == "factor" else (row[0], [])
        if atom == "gradient" or (
            kind(atom) == "fraction" and all(is_differential(factors_of(part)[0]) for part in atom.children[1:])
        ):
            return [Opaque(sp.Symbol("gradient"))], []
        bracket = row[1].children[0] if row[1:] and kind(row[1]) == "factor" else None
        if (
            bracket is not None
            and is_bracket(bracket, "(")
            and (value := self._called(atom, scripts, bracket)) is not None
        ):
            return [self.scripted(value, row[1].children[1:])], row[2:]
        is_special = atom in ("Gamma", "psi", "Phi", "phi") and atom not in self.words.own
        if (
            kind(atom) != "NAME"
            or is_special
            or atom == "indicator"
            or (atom == "I" and bracket and calls.is_indicator([], row[1:]))
        ):
            return super().next(row)
        written, rest = names.dressed(atom, scripts), row[1:]
        if (
            bracket is not None
            and is_bracket(bracket, "[")
            and bracket.children[0].start_pos == leaves(row[0])[-1].end_pos
        ):
            written, rest = names.dressed(atom, [*scripts, Tree("sub", [bracket]), *row[1].children[1:]]), row[2:]
        return [self.scripted(self._named(written, atom), written.others)], rest

    def _called(self, atom: Part, scripts: Row, bracket: Tree) -> sp.Expr | None:
        if kind(atom) == "NAME" and atom in ("sigma", "t") and not scripts and atom not in self.words.own:
            return (calls.SPECIAL.get(atom) or Transpose)(self.value(bracket))
        if (
            kind(atom) == "NAME"
            and (atom in calls.CURVES or atom in "JfFg" or self._is_probability(atom, scripts, bracket))
            and atom not in self.words.own
        ):
            return Opaque(sp.Symbol(atom))
        if kind(atom) != "FUNC":
            return None
        if atom == "dot" and len(items(bracket)) == 2:
            return self.inner(*map(self.value, items(bracket)), atom)  # type: ignore[call-arg]
        if atom in ("mean", "sum") and len(leaves(bracket)) == 3 and not scripts:  # of the rows
            [(index, count)] = self.words.sizes.items()
            whole = Total(Entry(self.value(bracket), index), index, count)
            return over(whole, count) if atom == "mean" else whole
        if atom == "diagonal" and len(items(bracket)) > 1:
            return Blocks(*map(self.value, items(bracket)))
        if atom == "diagonal" and isinstance(inner := self.value(bracket), Entry) and inner.indices[0].is_Symbol:
            return Diagonal(inner.base)  # diag(v_i)
        operation = {**OF_MATRICES, "inverse": Inverted}.get(atom)
        return operation and operation(self.value(bracket))

    def _is_probability(self, atom: Token, scripts: Row, bracket: Tree) -> bool:
        """p(w | D), and not p(1 - p)."""
        return atom in ("p", "P") and not scripts and not any(leaf.type == "SIGN" for leaf in leaves(bracket))

    def _named(self, written: names.Dressed, atom: Token) -> sp.Expr:
        accents = written.accents or ["hat"] * bool(written.tag)
        if written.key in self.indices:
            return self.indices[written.key]
        if (
            whole := self._known("_".join(filter(None, [key_of(f"{written.base}_{written.subscript}"), *accents])))
        ) is not None:
            return whole
        places = self._places(written)
        base = "_".join([written.base, *accents])
        if written.base == "I" and base not in self.words.own:
            return IDENTITY
        for letters in permutations("ijkv", len(places)) if 0 < len(places) < 4 else ():
            if (own := self.defined("_".join([written.base, "".join(letters), *accents]))) is not None:
                return At(own, *(part for pair in zip(map(sp.Symbol, letters), places, strict=True) for part in pair))
        if base in ("e", "pi", "const") and not places:
            return names.CONSTANTS[base]
        if not places and is_index(base):
            return sp.Symbol(base)
        spellings = [f"{base}[{len(places)}]", base]
        array = next((found for key in spellings if (found := self._known(key)) is not None), None)
        if array is None or not array.is_Symbol or not places:
            raise Unreadable(f"'{written.key}' is not a name of the model, and the answer does not define it", atom)
        return Entry(array, *places)

    def _known(self, key: str) -> sp.Expr | None:
        options = (self.words.own.get(key), self.defined(key), self.words.customary.get(key))
        return next((value for value in options if value is not None), None)

    def _places(self, written: names.Dressed) -> list[sp.Expr]:
        """x^{(i)}_j -> i, j"""
        raised = [each for each in written.others if kind(each) == "sup" and spelled(each) in ("(i)", "(j)")]
        written.others = [each for each in written.others if each not in raised]
        parts = [] if not written.subscript else items(written.place) if is_bracket(written.place) else [written.place]
        rows = [factor for part in parts for factor in factors_of(part) if spelled(factor) != written.tag]
        indices = [sp.Symbol(spelled(each)) if is_index(spelled(each)) else self.value(each) for each in rows]
        return [
            *(sp.Symbol(spelled(each)[1]) for each in raised),
            *(self.indices.get(str(each), each) for each in indices),
        ]

    def scripted(self, value: sp.Expr, scripts: Row) -> sp.Expr:
        if scripts and (
            is_transpose(scripts[0]) or spelled(scripts[0]) in ("'", "t", "-1") and kind(scripts[0]) != "sub"
        ):
            return self.scripted((Inverted if spelled(scripts[0]) == "-1" else Transpose)(value), scripts[1:])
        if scripts and kind(scripts[0]) == "sub" and spelled(scripts[0]) == "2" and value.has(SquaredNorm):
            return self.scripted(value, scripts[1:])
        if scripts and kind(scripts[0]) == "sub" and spelled(scripts[0]) == "1" and (norms := find(value, SquaredNorm)):
            return self.scripted(AbsoluteNorm(*norms[0].args), scripts[1:])
        return super().scripted(value, scripts)

    def _bracket(self, tree: Tree) -> sp.Expr:
        is_list = is_bracket(tree, "(", "[", "matrix") and len(items(tree)) > 1
        return Stacked(*map(self.value, items(tree))) if is_list else super()._bracket(tree)
