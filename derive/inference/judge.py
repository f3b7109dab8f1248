"""Tests the claim of each step by value, on seeded samples from the model."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import product

import numpy as np
import sympy as sp

from derive.algebra.evaluate import evaluate, evaluate_log
from derive.algebra.nodes import Best, symbols_in
from derive.algebra.quadrature import Array
from derive.algebra.terms import find, rewrite
from derive.errors import CheckError
from derive.model.model import Model
from derive.model.worlds import Sampler

TOLERANCE, ROUNDING = 1e-7, 1e-13
STENCIL = np.array([[1.0], [-1.0], [0.5], [-0.5]])


class Worlds:
    """A batch of samples, in which named quantities are worked out when they are first asked for."""

    def __init__(self, values: dict[sp.Basic, Array], definitions: Mapping[sp.Symbol, sp.Expr]) -> None:
        self.values, self.definitions = values, definitions

    def ready_for(self, expr: sp.Basic) -> dict[sp.Basic, Array]:
        for name in symbols_in(expr):
            if name not in self.values and name in self.definitions:
                self.values[name] = self.of(self.definitions[name])
        return self.values

    def of(self, expr: sp.Basic, at: Mapping[sp.Symbol, Array] | None = None) -> Array:
        """The value in each world. Values in `at` may have a first axis, of points to try."""
        values = {**self.ready_for(expr), **at} if at else self.ready_for(expr)
        return evaluate(expr, values, max(map(np.ndim, at.values())) if at else 1)

    def match(self, value: Array, expr: sp.Expr, *others: sp.Expr) -> bool | None:
        """Whether the expression has this value, up to the rounding where its terms, or the others', cancel."""
        if (verdict := agree(value, self.of(expr))) is not False:
            return verdict
        return agree(
            value, self.of(expr), ROUNDING * sum(np.abs(self.of(rewrite(e, _uncancelled))) for e in (expr, *others))
        )

    def slope(self, expr: sp.Expr, symbol: sp.Symbol) -> tuple[Array, Array]:
        """A finite difference, and a bound on its error."""
        point = self.values[symbol]
        width = 1e-4 * np.maximum(np.abs(point), 0.1)
        heights = self.of(expr, {symbol: point + width * STENCIL}) + np.zeros_like(STENCIL)
        with np.errstate(all="ignore"):
            coarse, fine = (heights[0] - heights[1]) / (2 * width), (heights[2] - heights[3]) / width
            bend = np.abs(heights[0] + heights[1] - heights[2] - heights[3])  # large where a kink is near
            return (4 * fine - coarse) / 3, 2 * np.abs(fine - coarse) + (3 * bend + 1e-11 * np.abs(heights[0])) / width


def _uncancelled(node: sp.Expr) -> sp.Expr:
    return sp.Add(*(sp.Abs(term, evaluate=False) for term in node.args)) if node.is_Add else node


def agree(left: Array, right: Array, margin: Array | float = 0.0) -> bool | None:
    """Whether two values are the same wherever both exist; None if they exist nowhere."""
    with np.errstate(all="ignore"):
        exist = np.isfinite(left) & np.isfinite(right) & np.isfinite(margin)
        close = np.abs(left - right) <= TOLERANCE * (1 + np.abs(left) + np.abs(right)) + margin
    return bool(np.all(close | ~exist)) if np.any(exist) else None


class Judge:
    def __init__(self, model: Model, definitions: Mapping[sp.Symbol, sp.Expr]) -> None:
        self.model, self.definitions = model, definitions
        self.sampler = Sampler(model)
        self.usual = Worlds(self.sampler.worlds(), definitions)

    @cached_property
    def varied(self) -> Worlds:
        """More and larger samples, with extreme values among them."""
        return Worlds(Sampler(self.model, seed=1, count=24, sizes=(31, 24), wide=True).worlds(), self.definitions)

    def forget(self, names: Iterable[sp.Symbol]) -> None:
        for name, worlds in product(names, filter(None, (self.usual, vars(self).get("varied")))):
            worlds.values.pop(name, None)

    def batches(self) -> Iterator[Worlds]:
        yield self.usual
        yield self.varied

    def _require(self, claim: str, verdicts: Iterator[bool | None]) -> None:
        if not next((verdict for verdict in verdicts if verdict is not None), False):
            raise CheckError.unconfirmed(claim)

    def equal(self, left: sp.Expr, right: sp.Expr, claim: str) -> None:
        if left != right:
            self._require(claim, (worlds.match(worlds.of(left), right, left) for worlds in self.batches()))

    def equal_at(self, at: Mapping[sp.Symbol, Array], left: sp.Expr, right: sp.Expr, claim: str) -> None:
        """For formulas with further symbols, whose values in the usual worlds are `at`."""
        self._require(claim, iter([agree(self.usual.of(left, at), self.usual.of(right, at))]))

    def takes_both_signs(self, expr: sp.Expr) -> bool:
        """A quick way to see that a proof of one sign cannot succeed."""
        values = self.usual.of(expr)
        return bool(np.any(values > 0) and np.any(values < 0))

    def logarithm(self, product: sp.Expr, logarithm: sp.Expr, claim: str) -> None:
        pairs = ((worlds, evaluate_log(product, worlds.ready_for(product))) for worlds in self.batches())
        self._require(claim, (worlds.match(value, logarithm) for worlds, value in pairs))

    def derivative(self, function: sp.Expr, symbol: sp.Symbol, slope: sp.Expr) -> None:
        verdicts = (agree(worlds.of(slope), *worlds.slope(function, symbol)) for worlds in self.batches())
        self._require(f"the derivative in {symbol}", verdicts)

    @np.errstate(invalid="ignore")
    def is_maximum(
        self, objective: sp.Expr, bounds: sp.Basic, estimates: Mapping[sp.Symbol, sp.Expr], needs: sp.Basic
    ) -> bool:
        """Whether no allowed point, near or far, is higher. A formula with branches is tried on more samples."""
        confirmed = False
        branches = any(find(self.definitions[hat], (sp.Piecewise, sp.Max, sp.Min, Best)) for hat in estimates.values())
        for worlds in self.batches():
            best = {unknown: worlds.of(value) + np.zeros((1, 1)) for unknown, value in estimates.items()}
            valid = worlds.of(needs) & np.isfinite(sum(best.values()))
            if valid.any():
                rivals = self._rivals(worlds, best)
                top, heights = worlds.of(objective, best), worlds.of(objective, rivals)
                beaten = (heights > top + TOLERANCE * (1 + np.abs(top))) & worlds.of(bounds, rivals)
                if np.any(valid & (beaten.any(0) | (top == np.inf))):
                    return False
                confirmed |= bool(np.any(valid & np.isfinite(top)))
            if confirmed and not branches:
                break
        return confirmed

    def _rivals(self, worlds: Worlds, best: Mapping[sp.Symbol, Array]) -> dict[sp.Symbol, Array]:
        random = np.random.default_rng(0)
        reaches = np.repeat([1e-3, 3e-2, 0.3, 3], 8)[:, None]
        rivals = {}
        for unknown, value in best.items():
            moved = value + reaches * random.normal(size=reaches.shape) * (np.abs(value) + 0.1) * (
                random.random(reaches.shape) < 0.7
            )
            rivals[unknown] = np.concatenate(np.broadcast_arrays(moved, worlds.values[unknown][None]))[
                : len(reaches) + 1
            ]
            if unknown in self.model.choices:
                rivals[unknown] = random.choice(_floats(self.model.choices[unknown]), rivals[unknown].shape)
            elif unknown in self.model.integers:
                rivals[unknown] = np.round(rivals[unknown])
        return rivals


def _floats(values: Sequence[sp.Expr]) -> list[float]:
    return [float(value) for value in values]
