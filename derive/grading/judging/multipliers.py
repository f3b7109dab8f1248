"""A Lagrange multiplier, or a strength that the text does not define, takes the value that a line needs."""

from collections.abc import Callable
from contextlib import suppress

import numpy as np
import sympy as sp

from derive.algebra.indexed.shapes import NoValue
from derive.algebra.nodes import Entry, symbols_in
from derive.algebra.terms import find
from derive.grading.judging.key import Values
from derive.grading.reading.entries import OPEN_NAMES
from derive.grading.scope import Scope


class Multipliers:
    def __init__(self, scope: Scope) -> None:
        self.scope, self.key = scope, scope.key
        self.solved_for: dict[sp.Symbol, list[sp.Symbol]] = {}  # name -> the unknowns of the line that gave its value
        self.chosen: Values = {}
        sides = sp.Tuple(*(side.value for each in scope.work.statements for side in each.sides))
        held = scope.rests_on(sides) - set(self.key.words.own.values())
        greek = {name for name in held if name.name.split("_")[0] in OPEN_NAMES}
        strengths = greek & (scope.strangers_in(sides) | self.key.strengths)
        if self.key.on_simplex:
            self.names = set(filter(self._is_sought, greek))
        else:
            self.names = {name for name in strengths if self.key.has_prior and not name.is_Dummy}

    def _is_sought(self, name: sp.Symbol) -> bool:
        """`lambda = n`, after lines that use lambda, is a step of the working and no definition."""
        uses = [each for each in self.scope.work.statements if any(name in symbols_in(s.value) for s in each.sides)]
        own = [each for each in uses if each.is_definition and name in symbols_in(each.sides[0].value)]
        if not own:
            return name not in self.scope.definitions
        is_given = own[0].sides[-1].value.is_Number or self.scope.unknowns_in(name) or "where" in own[0].formula.words
        return uses[0] is not own[0] and not is_given

    def held_by(self, formula: sp.Basic) -> list[sp.Symbol]:
        return sorted(self.scope.rests_on(formula) & self.names, key=str)

    def constrains(self, formula: sp.Basic) -> bool:
        return bool(self.key.on_simplex and self.held_by(formula))

    def first_row(self, formula: sp.Basic) -> dict[sp.Basic, np.float64]:
        """Each row of probabilities has a multiplier of its own, so one row is judged."""
        if not self.constrains(formula):
            return {}
        chances = {*self.key.on_simplex, *(self.key.hats.get(each) for each in self.key.on_simplex)}
        last = {entry.indices[-1] for entry in find(formula, Entry) if entry.base in chances}
        return {index: np.float64(1) for index in self.scope.indices_in(formula) if index not in last}

    def solve(self, formula: sp.Basic, residual: Callable[[], float], afresh: bool = False) -> bool:
        """Make the residual zero, unless the name has a value for these unknowns. False for a negative strength."""
        names, unknowns = self.held_by(formula), self.scope.unknowns_in(formula)
        if len(names) > 1:
            raise NoValue("one line cannot settle two multipliers")
        for name in names:
            if afresh or name not in self.solved_for or unknowns and self.solved_for[name] != unknowns:
                self.solved_for[name] = unknowns
                self.chosen[name] = self._root(name, residual)
        return all(self.key.on_simplex or self.chosen[name] > 0 for name in names)

    def _root(self, name: sp.Symbol, residual: Callable[[], float]) -> np.float64:
        """The residual is linear in the name, or in its reciprocal."""

        def size(value: float) -> float:
            self.chosen[name] = np.float64(value)
            with suppress(NoValue):
                return residual()
            return np.nan

        one, two = np.float64(size(1)), np.float64(size(2))
        roots = [root for root in (1 + one / (one - two), 1 / (1 - one / (one - two) / 2)) if np.isfinite(root)]
        if not roots:
            self.solved_for.pop(name)
        return min(roots, key=lambda root: abs(size(root)), default=np.float64(1))
