"""The other way to the information in an array family: the variance of the score, over many seeded samples."""

from collections.abc import Callable
from typing import Any

import numpy as np
import sympy as sp

from derive.algebra.indexed.calculus import gradient
from derive.algebra.indexed.nodes import Table, over
from derive.algebra.nodes import Entry
from derive.algebra.terms import find, substitute
from derive.inference.consequences.coordinates import Coordinates, at_the_sample
from derive.inference.consequences.simulation import STANDARD_ERRORS
from derive.model.arrays import Domain
from derive.model.factors import Factor

OBSERVATIONS = 20_000


def _categorical(random: np.random.Generator, x: Any, p: Any) -> Any:
    return 1 + random.multinomial(1, p).argmax(-1)


def _multinomial(random: np.random.Generator, x: Any, p: Any) -> Any:
    return random.multinomial(x.sum(-1).astype(int), p)


def _dirichlet(random: np.random.Generator, x: Any, alpha: Any) -> Any:
    amounts = random.gamma(alpha)
    return amounts / amounts.sum(-1, keepdims=True)


def _normal(random: np.random.Generator, x: Any, mean: Any, cov: Any) -> Any:
    return mean + (np.linalg.cholesky(cov) @ random.normal(size=(*mean.shape, 1)))[..., 0]


DRAWS: dict[str, Callable[..., Any]] = {
    "Categorical": _categorical,
    "Multinomial": _multinomial,
    "Dirichlet": _dirichlet,
    "MultivariateNormal": _normal,
}


def is_variance_of_score(information: Any, factor: Factor, coordinates: Coordinates) -> bool:
    """Along the directions that stay in the space: probabilities keep their sum, and a covariance its symmetry."""
    work, family = coordinates.work, factor.law.family
    if family is None or family.name not in DRAWS:
        return False
    rows = int(at_the_sample(work, sp.Mul(*dict(factor.ranges).values())))
    repeats = sp.Dummy(), sp.Integer(OBSERVATIONS // rows)
    data = work.points.of(factor.name)
    drawn = DRAWS[family.name](np.random.default_rng(0), data, **_arguments(factor, coordinates, int(repeats[1])))
    scores = []
    for name in coordinates.unknowns:
        score = gradient(factor.log_density, coordinates.row(name))
        own = {x: Entry(x.base, repeats[0], *x.indices) for x in find(score, Entry) if x.base == factor.name}
        table = over(Table, substitute(score, own), repeats, *factor.ranges, *coordinates.rows[name])
        scores.append(at_the_sample(work, table, {factor.name: drawn}).reshape(rows * int(repeats[1]), -1))
    inside = _projection(coordinates, len(information))
    slopes, count = np.hstack(scores) @ inside, int(repeats[1])
    doubt = STANDARD_ERRORS * np.sqrt((slopes**2).T @ slopes**2) / count + 1e-9 * np.abs(information).max()
    return bool(np.all(np.abs(slopes.T @ slopes / count - inside @ information @ inside) <= doubt))


def _arguments(factor: Factor, coordinates: Coordinates, count: int) -> dict[str, Any]:
    """Their values for each repeat and each observation."""
    law, work, found = factor.law, coordinates.work, {}
    arrays = {key: work.model.array(value) for key, value in law.arguments.items() if key not in law.optional}
    length = max((each.sizes for each in (work.model.array(law.variable), *arrays.values())), key=len)[0]
    for key, array in arrays.items():
        own = [(sp.Dummy(), length) for _ in range(law.array_of(key)[0])]
        values = at_the_sample(work, over(Table, array(*dict(own)), *factor.ranges, *own))
        found[key] = np.broadcast_to(values, (count, *values.shape))
    return found


def _projection(coordinates: Coordinates, width: int) -> Any:
    projection, work = np.eye(width), coordinates.work
    for name in coordinates.unknowns:
        span, domain = coordinates.span([name]), work.model.domains.get(name)
        units = projection[span, span].reshape(-1, *np.shape(work.points.of(name)))
        if domain is Domain.SIMPLEX:
            units = units - units.mean(-1, keepdims=True)
        elif domain is Domain.DEFINITE:
            units = (units + units.swapaxes(-1, -2)) / 2
        projection[span, span] = units.reshape(len(units), -1)
    return projection
