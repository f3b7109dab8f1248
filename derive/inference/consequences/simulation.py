"""An estimator over many seeded samples, to confirm the mean and the variance that were derived for it."""

import numpy as np
import sympy as sp

from derive.algebra.quadrature import Array
from derive.inference.consequences.expectation import Expectations
from derive.inference.points import SamplePoints
from derive.inference.working import Working
from derive.model.names import base_of

DRAWS = 1000
STANDARD_ERRORS, LEEWAY = 6, 0.02


class Simulation:
    """At the first of the sample points, with the covariates held fixed."""

    def __init__(self, work: Working, expectations: list[Expectations]) -> None:
        values = {name: value[..., :1] for name, value in work.usual.values.items() if name not in work.definitions}
        random = np.random.default_rng(0)
        for each in expectations:
            name = base_of(each.law.variable)
            values[name] = _draws(each, len(values[name]), random).reshape(*values[name].shape[:-1], DRAWS)
        self.points = SamplePoints(values, work.definitions)

    def confirms(self, summand: sp.Expr, mean: sp.Expr) -> bool:
        """Whether the summand has this mean."""
        values = self.points.of(summand) + np.zeros(DRAWS)
        doubt = (STANDARD_ERRORS / np.sqrt(DRAWS) + LEEWAY) * values.std() + 1e-9 * np.abs(values).mean()
        return bool(np.all(np.abs(values.mean() - self.points.of(mean)) <= doubt))


def _draws(expectations: Expectations, rows: int, random: np.random.Generator) -> Array:
    """Each observation takes every quantile once, in its own order."""
    values, chances = expectations.weighted_nodes
    nodes, chances = np.broadcast_arrays(values[expectations.law.variable][..., 0], chances[..., 0])
    levels = (np.arange(DRAWS) + 0.5) / DRAWS
    own = (row % nodes.shape[1] for row in range(rows))
    return np.array([random.permutation(nodes[np.searchsorted(chances[:, at].cumsum(), levels), at]) for at in own])
