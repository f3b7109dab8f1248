"""The linear predictor in matrix notation: eta = X w, with the terms side by side if there are several."""

from functools import cached_property

import numpy as np
import sympy as sp

from derive.algebra.nodes import Entry, Indicator, relation, symbols_in
from derive.algebra.notation import equals
from derive.algebra.terms import substitute
from derive.algebra.vector.nodes import (
    Beside,
    Blocks,
    Diagonal,
    Ones,
    Stacked,
    Table,
    Transpose,
    Zeros,
    entry,
    inner,
    over,
    plus,
    times,
)
from derive.inference.claims import Holds
from derive.inference.steps import Step, step
from derive.inference.vector.working import Range, VectorWorking
from derive.model.vector.parts import Regression, Term


class Design:
    def __init__(self, part: Regression, work: VectorWorking, *row: sp.Symbol) -> None:
        """For a softmax, `row` is the index of the class."""
        self.part, self.work, self.row = part, work, row
        self.unknowns = [sp.Symbol(term.name) for term in part.terms]
        self.ranges = [self._range(term) for term in part.terms]
        self.offset = self.at_observation(part.offset)
        self.predictor = plus(*map(self._summand, part.terms), self.offset)
        sources = sorted(symbols_in(sp.Tuple(*(term.source for term in part.terms))), key=str)
        self.covariates = [work.observed(name.name) for name in sources if work.model.inputs[name.name].kind != "known"]

    def _range(self, term: Term) -> Range | None:
        if term.kind == "groups":
            return self.work.labels(term.source.name)
        return self.work.columns(term.source.name, "d", "m") if term.kind == "matrix" else None

    def at_observation(self, formula: sp.Expr) -> sp.Expr:
        data = (name for name in symbols_in(formula) if self.work.model.inputs[name.name].kind != "known")
        return substitute(formula, {name: self.work.observed(name.name) for name in data})

    def _summand(self, term: Term) -> sp.Expr:
        w, source = entry(sp.Symbol(term.name), *self.row), self.at_observation(term.source)
        return (
            inner(w, source)
            if term.kind == "matrix"
            else Entry(w, source)
            if term.kind == "groups"
            else times(w, source)
        )

    def _block(self, term: Term, each: Range | None) -> tuple[sp.Expr, list[Step]]:
        """The term's columns, and the sentence that names them."""
        work, source = self.work, self.at_observation(term.source)
        if each is None:
            return Ones(work.n) if source == 1 else term.source, []
        if term.kind == "groups":
            member = Indicator(relation(sp.Eq, source, each[0]))
            name = work.define(over(Table, member, (work.i, work.n), each), "Z", "G")
            return name, [step("indicator_matrix", definition=Holds(equals(Entry(name, work.i, each[0]), member)))]
        if term.source.name[0].isupper():
            name = term.source
        else:
            name = work.define(Table(source, work.i, work.n), term.source.name.capitalize(), "X")
        return name, [step("design_matrix", matrix=name, rows=Transpose(source), n=work.n, d=each[1])]

    @cached_property
    def blocks(self) -> tuple[list[sp.Expr], list[Step]]:
        found = [self._block(term, each) for term, each in zip(self.part.terms, self.ranges, strict=True)]
        return [block for block, _ in found], [each for _, steps in found for each in steps]

    @cached_property
    def stacked(self) -> tuple[sp.Expr, sp.Symbol, list[Step]]:
        """One matrix and one vector of unknowns, with the steps that introduce them."""
        blocks, steps = self.blocks
        if len(blocks) == 1:
            return blocks[0], self.unknowns[0], steps
        matrix = self.work.define(Beside(*blocks), "X_tilde", "A")
        vector = self.work.define(Stacked(*self.unknowns), "theta", "beta", "v", is_statistic=False)
        names = [Holds(equals(vector, Stacked(*self.unknowns))), Holds(equals(matrix, Beside(*blocks)))]
        return matrix, vector, [*steps, step("stack", names=names)]


def joined(parts: list[sp.Expr], kind: type = Stacked) -> sp.Expr:
    """Each term's gradient in one vector, or with `Blocks` each term's Hessian in one matrix."""
    if all(part == 0 or isinstance(part, Zeros) for part in parts):
        return sp.S.Zero
    return parts[0] if len(parts) == 1 else kind(*parts)


def is_singular(matrix: np.ndarray) -> bool:
    """Of a symmetric matrix, whatever the units of its rows."""
    scales = np.sqrt(np.abs(np.diag(matrix)))
    return not scales.all() or bool(np.linalg.cond(matrix / scales / scales[:, None]) > 1e12)


def diagonal_of(name: sp.Symbol, entries: sp.Expr, work: VectorWorking) -> Holds:
    """S = diag(s[i])"""
    return Holds(equals(name, Diagonal(entries)), {Diagonal(entries): Diagonal(Table(entries, work.i, work.n))})


def block_diagonal(parts: list[sp.Expr]) -> sp.Expr:
    return joined(parts, Blocks)
