"""How a claimed gradient or Hessian compares with finite differences, as the unknowns move.

The variable may be any function of the unknowns, such as an entry, (b, w), the precision or the predictor: the claim,
times the change of the variable, must be the change of the function.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import sympy as sp

from derive.algebra.indexed.shapes import NoValue
from derive.algebra.nodes import Entry
from derive.algebra.terms import find
from derive.grading.judging import moves
from derive.grading.judging.judge import AnswerJudge
from derive.grading.judging.key import Values
from derive.grading.matrices import NotFinite
from derive.grading.nodes import Named

WIDE_STEP = 1e-3  # for second differences
Function = Callable[[Values], Any]


def factor(
    judge: AnswerJudge, function: sp.Expr, variables: Sequence[sp.Expr], claim: sp.Expr, is_free: bool = False
) -> float:
    """How many times the derivative the claim is; NaN unless that is the same in each trial."""
    pairs = np.array([_trial(judge, function, variables, claim, seed, is_free) for seed in range(len(moves.TRIALS))])
    if not np.isfinite(pairs[:, 1]).all() or np.abs(pairs[:, 1]).max() < 1e-7:
        raise NotFinite
    return moves.factor_of(*pairs.T)


def is_score(judge: AnswerJudge, residual: sp.Expr, variable: sp.Expr) -> bool:
    """It may be set to zero even where it has no root."""
    return abs(factor(judge, judge.key.objective, [variable], residual)) > 0


def _trial(
    judge: AnswerJudge, function: sp.Expr, variables: Sequence[sp.Expr], claim: sp.Expr, seed: int, is_free: bool
) -> tuple[float, float]:
    """The claimed and the true change of the function in a random direction."""
    scope, key, is_second = judge.scope, judge.key, len(variables) > 1
    at = moves.place(key, scope.unknowns_in(sp.Tuple(*variables)), moves.TRIALS[seed])
    own = [scope.indices_in(each) for each in variables]
    indices = list(dict.fromkeys(index for each in own for index in each))
    others = [index for index in scope.indices_in(claim) if index not in indices]  # of one observation's share
    table = judge.of(judge.table(claim, [*others, *indices], *variables), at).sum(tuple(range(len(others))))
    tables = [partial(judge.of, judge.table(each, its)) for each, its in zip(variables, own, strict=True)]
    moving = [scope.unknowns_in(each) for each in variables]
    ways = [moves.way(key, each, at, seed + 7 * k, is_free or is_second) for k, each in enumerate(moving)]
    ways = [_in_its_class(way, variable) for way, variable in zip(ways, variables, strict=True)]
    objective = partial(judge.total, function)
    if not is_second:
        return _contracted(table, moves.change(tables[0], at, ways[0])), moves.change(objective, at, ways[0])
    if len(variables) > 2 or key.symmetric & ways[0].keys() & ways[1].keys():
        raise NoValue("a derivative of this order is not judged")
    if variables[0] == variables[1] and table.size == tables[0](at).size:
        return _diagonal(table, tables[0], objective, at, _one_entry(ways[0], seed))
    if all(own) and table.ndim == len(own[0]) + len(own[1]) + 2:  # in blocks
        table = np.moveaxis(table, -2, len(own[0]))
    changes = [np.ravel(moves.change(each, at, way)) for each, way in zip(tables, ways, strict=True)]
    inner = partial(moves.change, objective, direction=ways[0], step=WIDE_STEP)
    return _contracted(table, np.outer(*changes)), moves.change(inner, at, ways[1], WIDE_STEP)


def _in_its_class(direction: Values, variable: sp.Expr) -> Values:
    """mu_1 moves without mu_0."""
    for entry in (
        each for each in find(variable, Entry) if isinstance(each.indices[0], Named) and each.base in direction
    ):
        direction[entry.base][2 - int(entry.indices[0].args[1])] = 0
    return direction


def _contracted(table: Any, changes: Any) -> float:
    if table.size != np.size(changes):
        raise NoValue("the derivative and its variable differ in size")
    is_turned = table.ndim == 2 and table.shape != np.shape(changes) and table.T.shape == np.shape(changes)
    return float(np.ravel(table.T if is_turned else table) @ np.ravel(changes))


def _one_entry(direction: Values, seed: int) -> Values:
    unknown = list(direction)[-1 - seed % len(direction)]
    move = np.asarray(direction[unknown])
    return {unknown: move * (np.arange(move.size).reshape(move.shape) == (seed * 3 + 1) % move.size)}


def _diagonal(
    table: Any, variable: Function, objective: Function, at: Values, direction: Values
) -> tuple[float, float]:
    """Second derivatives entry by entry. The variable may bend as the unknown moves, as sigma^2 does."""
    first = partial(moves.change, direction=direction, step=WIDE_STEP)
    jacobian, bend, curvature = (
        first(variable, at),
        *(first(partial(first, each), at) for each in (variable, objective)),
    )
    return _contracted(table, jacobian**2), curvature - first(objective, at) * bend.sum() / jacobian.sum()
