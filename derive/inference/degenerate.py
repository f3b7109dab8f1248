"""Models in which no data have an estimate: the objective is unbounded, or the unknowns are not identifiable."""

from collections.abc import Iterator, Mapping

import numpy as np
import sympy as sp

from derive.algebra.nodes import all_of
from derive.algebra.terms import find, substitute
from derive.inference.judge import Worlds
from derive.inference.objective import Objective
from derive.inference.problem import Line, Problem
from derive.inference.progress import Progress
from derive.inference.steps import Need, NoEstimate, step
from derive.model.model import base_of
from derive.model.worlds import Sampler

DISTANCES = np.array([[1e-4], [1e-6], [1e-8], [1e-10]])
SMALL_SHAPE = sp.Rational(2, 5)


def rule_out_degeneracy(objective: Objective, progress: Progress) -> None:
    problem = progress.left
    judge = problem.work.judge
    for unknown, side, edge, path in _paths(problem):
        if all(_diverges(problem, worlds, unknown, side, edge, path) for worlds in judge.batches()):
            need = Need(sp.false, "unbounded", unknown, substitute(edge, path))
            raise NoEstimate([*progress.steps, step("probed")], need, path)
    if tied := _tied_unknowns(objective):
        rule = "tied_in_ratio" if all(tied.values()) else "tied"
        need = Need(sp.false, "flat", next(iter(tied)))
        raise NoEstimate([step(rule, unknowns=list(tied), ratio=list(tied.values()))], need)


def _paths(problem: Problem) -> Iterator[tuple[sp.Symbol, int, sp.Expr, dict[sp.Symbol, sp.Expr]]]:
    """One unknown goes to an end of its range, with another at an observation or at a small value."""
    model = problem.work.model
    real = [unknown for unknown in problem.unknowns if not model.is_discrete(unknown)]
    points = [substitute(law.variable, dict.fromkeys(model.sizes, sp.S.One)) for law in model.observations]
    for unknown in real:
        pins = [{other: value} for other in real if other != unknown for value in (SMALL_SHAPE, *points)]
        if line := Line.through(problem, unknown):
            yield from ((unknown, side, line.end(side), pin) for side in (1, -1) for pin in ({}, *pins))


def _diverges(problem: Problem, worlds: Worlds, unknown: sp.Symbol, side: int, edge: sp.Expr, path: Mapping) -> bool:
    """Whether, in every world, each hundredfold approach gains as much as the one before."""
    at = {other: worlds.of(value) + np.zeros((1, 1)) for other, value in path.items()}
    with np.errstate(all="ignore"):
        end = worlds.of(edge, at)
        at[unknown] = np.where(
            np.isinf(end), -side / DISTANCES**0.75, end + side * DISTANCES * np.maximum(np.abs(end), 1e-3) ** (end != 0)
        )
        gains = np.diff(worlds.of(problem.objective, at) + np.zeros_like(DISTANCES), axis=0)
        allowed = worlds.of(all_of(*problem.constraints), at)
        steady = gains[-1] > 0.8 * gains[-2]  # near ties and underflow blur this in a few worlds
        return bool(np.all(allowed) and not np.any(gains[-1] <= 0.05) and np.mean(steady) > 0.5)


def _tied_unknowns(objective: Objective) -> dict[sp.Symbol, sp.Expr | None]:
    """Unknowns that can move together without changing the score's span, with their ratio if it is fixed.

    The scores of many data sets at one point span all directions, unless the Fisher information is singular.
    """
    work = objective.problem.work
    model = work.model
    if (
        len(model.sought) < 2
        or model.priors
        or model.likelihood is not None
        or objective.support.edges
        or find(objective.log_likelihood, (sp.Rel, sp.floor))  # samples may miss a branch
        or model.is_discrete(sp.Tuple(*model.sought))
    ):
        return {}
    directions = []
    # The data come from other parameter values, so that outcomes that are rare at one point are seen too.
    data = Sampler(model, seed=2, count=20 + 4 * len(model.sought), sizes=(31, 24)).worlds()
    for law in model.observations:
        if any(np.sum(data[base_of(law.variable)] == float(value)) < 3 for value, _ in law.table):
            return {}
    for world in range(2):
        point = {unknown: work.judge.usual.values[unknown][world : world + 1] for unknown in model.sought}
        worlds = Worlds({**data, **point}, work.definitions)
        slopes = (worlds.slope(objective.log_likelihood, unknown)[0] for unknown in model.sought)
        scores = np.array(np.broadcast_arrays(*slopes))
        scores = scores[:, np.isfinite(scores).all(0)]
        if scores.shape[1] < len(model.sought) + 8:
            return {}
        lengths = np.linalg.norm(scores, axis=1) + 1e-300
        vectors, spreads, _ = np.linalg.svd(scores / lengths[:, None], full_matrices=False)
        if spreads[-1] > 1e-7:
            return {}
        direction = np.where(np.abs(vectors[:, -1]) > 1e-4, vectors[:, -1] / lengths, 0)
        directions.append(direction / direction[np.flatnonzero(direction)[0]])
    fixed = np.allclose(directions[0], directions[1], rtol=1e-5)
    return {
        u: sp.Rational(value).limit_denominator(1000) if fixed else None
        for u, value in zip(model.sought, directions[0], strict=True)
        if value
    }
