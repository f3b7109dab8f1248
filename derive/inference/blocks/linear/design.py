"""The linear predictor in matrix notation: eta = X w, with the terms side by side if there are several."""

from functools import cached_property

import numpy as np
import sympy as sp

from derive.algebra.indexed.calculus import summed
from derive.algebra.indexed.nodes import (
    Beside,
    Blocks,
    Diagonal,
    Ones,
    Range,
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
from derive.algebra.nodes import Entry, Indicator, symbols_in
from derive.algebra.notation import equals
from derive.algebra.terms import find, is_negated, substitute, terms
from derive.inference.blocks.working import ArrayWorking
from derive.inference.claims import Holds
from derive.inference.stages import Regression, Term
from derive.inference.steps import Step, step


class Design:
    def __init__(self, part: Regression, work: ArrayWorking, *row: sp.Symbol) -> None:
        """For a softmax, `row` is the index of the class."""
        self.part, self.work, self.row = part, work, row
        self.unknowns = [sp.Symbol(term.name) for term in part.terms]
        self.ranges = [term.each for term in part.terms]
        self.offset = self.at_observation(part.offset)
        self.predictor = plus(*map(self._summand, part.terms), self.offset)
        data = [each for term in part.terms for each in find(term.slope, Entry) if each.indices[0] == work.i]
        self.covariates = [work.observed(name) for name in sorted({each.base.name for each in data})]

    def at_observation(self, formula: sp.Expr) -> sp.Expr:
        data = (name for name in symbols_in(formula) if self.work.model.inputs[name.name].kind != "known")
        return substitute(formula, {name: self.work.observed(name.name) for name in data})

    def _summand(self, term: Term) -> sp.Expr:
        w = entry(sp.Symbol(term.name), *self.row)
        if term.each is None:
            return times(w, term.slope)
        if term.kind == "matrix":
            return inner(w, self.work.observed(term.source.name))
        each_one = sp.Add(*(Entry(w, term.each[0]) * each for each in terms(term.slope)))
        return plus(*sorted(terms(self.work.shown(summed(each_one, term.each))), key=is_negated))

    def _block(self, term: Term, each: Range | None) -> tuple[sp.Expr, list[Step]]:
        """The term's columns, and the sentence that names them."""
        work = self.work
        if each is None:
            return Ones(work.n) if term.source == 1 else term.source, []
        if term.kind != "matrix":
            name = work.define(over(Table, term.slope, (work.i, work.n), each), "Z", "G")
            rule = "indicator_matrix" if find(term.slope, Indicator) else "column_matrix"
            return name, [step(rule, definition=Holds(equals(Entry(name, work.i, each[0]), term.slope)))]
        row = work.observed(term.source.name)
        if term.source.name[0].isupper():
            name = term.source
        else:
            name = work.define(Table(row, work.i, work.n), term.source.name.capitalize(), "X")
        return name, [step("design_matrix", matrix=name, rows=Transpose(row), n=work.n, d=each[1])]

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

    @property
    def is_collinear(self) -> bool:
        """Whether its groups are so on the sample."""
        columns = self.work.points.of(Beside(*self.blocks[0]))
        return any(each for each in self.ranges) and is_singular(columns.T @ columns)


def joined(parts: list[sp.Expr], kind: type = Stacked) -> sp.Expr:
    """Each term's gradient in one vector, or with `Blocks` each term's Hessian in one matrix."""
    if all(part == 0 or isinstance(part, Zeros) for part in parts):
        return sp.S.Zero
    return parts[0] if len(parts) == 1 else kind(*parts)


def is_singular(matrix: np.ndarray) -> bool:
    """Of a symmetric matrix, whatever the units of its rows."""
    scales = np.sqrt(np.abs(np.diag(matrix)))
    return not scales.all() or bool(np.linalg.cond(matrix / scales / scales[:, None]) > 1e12)


def diagonal_of(name: sp.Symbol, entries: sp.Expr, work: ArrayWorking) -> Holds:
    """S = diag(s[i])"""
    return Holds(equals(name, Diagonal(entries)), {Diagonal(entries): Diagonal(Table(entries, work.i, work.n))})


def block_diagonal(parts: list[sp.Expr]) -> sp.Expr:
    return joined(parts, Blocks)
