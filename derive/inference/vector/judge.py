"""Tests the claim of each step by value, on a small sample. Gradients are tested against finite differences."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import sympy as sp

from derive.algebra.nodes import symbols_in
from derive.algebra.vector.value import value
from derive.errors import CheckError

TOLERANCE, WIDTH = 1e-6, 1e-6
Point = Mapping[sp.Basic, Any]


class VectorJudge:
    def __init__(self, values: Point, definitions: Mapping[sp.Symbol, sp.Expr]) -> None:
        self.values, self.definitions = dict(values), definitions
        self.random = np.random.default_rng(0)
        self._settled: dict[sp.Symbol, Any] = {}  # the defined names, at the sample's own values

    def of(self, expr: sp.Basic, at: Point | None = None) -> Any:
        """The value, with other values for the names in `at`."""
        values = {**self.values, **(at or {})}
        self._work_out(expr, values, set(at or ()))
        return value(expr, values)

    def _work_out(self, expr: sp.Basic, values: dict[sp.Basic, Any], moved: set[sp.Basic]) -> None:
        for name in symbols_in(expr):
            if name in self.definitions and name not in values:
                self._work_out(definition := self.definitions[name], values, moved)
                if symbols_in(definition) & moved:
                    moved.add(name)
                    values[name] = value(definition, values)
                    continue
                if name not in self._settled:
                    self._settled[name] = value(definition, values)
                values[name] = self._settled[name]

    def require(self, holds: Any, claim: str) -> None:
        if not holds:
            raise CheckError.unconfirmed(claim)

    def close(self, left: Any, right: Any, claim: str, margin: float = 0.0) -> None:
        is_alike = np.shape(left) == np.shape(right) or not np.ndim(right)
        scale = 1e-3 + np.max(np.abs(left))
        self.require(is_alike and scale < np.inf and np.all(np.abs(left - right) <= TOLERANCE * scale + margin), claim)

    def equal(self, claim: str, first: sp.Expr, *others: sp.Expr, at: Point | None = None) -> None:
        for other in others:
            self.close(self.of(first, at), self.of(other, at), claim)

    def _direction(self, unknowns: Sequence[sp.Symbol], at: Point) -> dict[sp.Symbol, Any]:
        """A small random move in proportion to each entry, so that it stays inside the space."""
        here = {name: self.of(name, at) for name in unknowns}
        return {name: self.random.uniform(-1, 1, np.shape(x)) * (np.abs(x) + 1e-2) for name, x in here.items()}

    def _moved(self, direction: Point, length: float, at: Point) -> Point:
        return {**at, **{name: self.of(name, at) + length * move for name, move in direction.items()}}

    def same_up_to_a_constant(self, claim: str, left: sp.Expr, right: sp.Expr, unknowns: Sequence[sp.Symbol]) -> None:
        other = self._moved(self._direction(unknowns, {}), 0.02, {})
        self.close(self.of(left, other) - self.of(left), self.of(right, other) - self.of(right), claim)

    def derivative(self, function: sp.Expr, unknowns: Sequence[sp.Symbol], slope: sp.Expr) -> None:
        """A gradient, or the Hessian of a gradient, with the entries of the unknowns in one row."""
        direction = self._direction(unknowns, {})
        up, down = (np.ravel(self.of(function, self._moved(direction, way * WIDTH, {}))) for way in (1, -1))
        moves = np.concatenate([np.ravel(move) for move in direction.values()])
        claim, slopes = f"the derivative in {', '.join(map(str, unknowns))}", self.of(slope)
        self.require(np.size(slopes) == up.size * moves.size, claim)
        noise = 1e-14 * np.max(np.abs(up)) / WIDTH
        self.close((up - down) / (2 * WIDTH), np.reshape(slopes, (up.size, -1)) @ moves, claim, noise)

    def stationary(self, gradient: sp.Expr, estimates: Mapping[sp.Symbol, sp.Expr]) -> None:
        at = {name: self.of(formula) for name, formula in estimates.items()}
        margin = TOLERANCE * np.max(np.abs(self.of(gradient)))
        self.close(self.of(gradient, at), 0, "the root of the gradient", margin)
