"""Places near the estimate of the first sample, and slopes there by finite differences."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import sympy as sp

from derive.algebra.vector.shapes import NoValue
from derive.grading.vector.question import Values, VectorKey
from derive.grading.vector.scope import Scope

TRIALS = (0.85, 0.55, 0.3)  # how far each lies from the estimate towards a random value
STEP, TOLERANCE = 1e-4, 1e-4


def place(key: VectorKey, unknowns: Iterable[sp.Symbol], distance: float) -> Values:
    """A straight line keeps to a simplex or a cone. The other unknowns of the same part stay at their estimates."""
    moved = list(unknowns)
    kept = {other for unknown in moved for other in key.beside(unknown)} - set(moved)
    best, random = key.sample_points[0], key.examples[0].values
    return {
        u: best[u] + (0 if u in kept else distance if u in moved else 1) * (random[u.name] - best[u]) for u in key.hats
    }


def way(key: VectorKey, unknowns: Iterable[sp.Symbol], at: Values, seed: int, is_free: bool = False) -> Values:
    """A random direction, which keeps a covariance symmetric and, unless it is free, a sum of probabilities at 1."""
    random, found = np.random.default_rng(seed), {}
    for unknown in unknowns:
        here, is_chance = at[unknown], unknown in key.on_simplex
        move = random.choice([-1, 1], np.shape(here)) * random.uniform(0.3, 1, np.shape(here))
        move = move * (np.abs(here) + 0.01 * (not is_chance))
        if unknown in key.symmetric:
            move = (move + move.swapaxes(-1, -2)) / 2
        found[unknown] = move - here * move.sum(-1, keepdims=True) if is_chance and not is_free else move
    return found


def moved(at: Values, *steps: tuple[Values, float]) -> Values:
    point = dict(at)
    for direction, length in steps:
        point |= {unknown: point[unknown] + length * move for unknown, move in direction.items()}
    return point


def change(function: Callable[[Values], Any], at: Values, direction: Values, step: float = STEP) -> Any:
    return (function(moved(at, (direction, step))) - function(moved(at, (direction, -step)))) / (2 * step)


def slopes(scope: Scope, formula: sp.Expr, unknown: sp.Symbol) -> Any:
    """One in each trial."""
    points = [place(scope.key, [unknown], distance) for distance in TRIALS]
    function = partial(scope.total, formula)
    return np.array([change(function, at, way(scope.key, [unknown], at, seed)) for seed, at in enumerate(points)])


def slopes_of_the_model(scope: Scope, formula: sp.Expr, unknown: sp.Symbol) -> Any:
    """These serve every answer."""
    known = scope.key.slopes if len(scope.key.slopes) < 500 else {}
    if (formula, unknown) not in known:
        known[formula, unknown] = slopes(scope, formula, unknown)
    return known[formula, unknown]


def factor_of(claimed: Any, truth: Any) -> float:
    """NaN unless they are in proportion."""
    claimed, truth = np.ravel(claimed), np.ravel(truth)
    if len(claimed) != len(truth):
        raise NoValue("these differ in size")
    factor = claimed @ truth / (truth @ truth)
    return float(factor) if np.abs(claimed - factor * truth).max() < TOLERANCE * np.abs(claimed).max() else np.nan


def rises(scope: Scope, formula: sp.Expr, unknown: sp.Symbol, at: Values | None = None) -> Any:
    """By how much it grows in six small moves from the estimate, or from `at`."""
    at = place(scope.key, [unknown], 0) | (at or {})
    ways = [way(scope.key, [unknown], at, seed) for seed in range(3)]
    heights = np.full((3, 2), np.nan)
    for row, column in np.ndindex(3, 2):
        with suppress(NoValue):  # outside the support
            heights[row, column] = scope.total(formula, moved(at, (ways[row], (1e-3, -1e-3)[column])))
    return heights - scope.total(formula, at)


def is_level(heights: Any) -> bool:
    """Whether these are the rises around a stationary point, which are the same to either side."""
    return bool(np.all(np.abs(heights[:, 0] - heights[:, 1]) < 0.2 * np.abs(heights.sum(1))))
