"""Where there is no closed form, the estimating equations are the answer."""

import numpy as np
import sympy as sp

from derive.algebra.nodes import symbols_in
from derive.algebra.quadrature import Array
from derive.grading.lines import order_of
from derive.grading.nodes import Curve, Opaque, Rate, holds, minus
from derive.grading.question import Question
from derive.grading.reading.statements import Work
from derive.grading.samples import Batch
from derive.grading.stationarity import is_equation


def answered(question: Question, work: Work, settled: list[sp.Symbol], stated: set[sp.Symbol]) -> list[sp.Symbol]:
    """One more unknown for each true equation that says something new: an identity or a repeat says nothing."""
    batch, hats = question.samples.moderate[0], question.words.hats
    definitions = question.derivation.solution.definitions
    unknowns = sorted(question.model.sought, key=lambda unknown: hats[unknown] in definitions)
    rows: list[Array] = []
    found: list[sp.Symbol] = []
    for residual in residuals_in(work):
        held = [unknown for unknown in unknowns if symbols_in(residual) & {unknown, hats[unknown]}]
        if held and _rank([*rows, row := _gradient(batch, residual)]) > _rank(rows) and is_equation(question, residual):
            rows.append(row)
            found += [unknown for unknown in _likeliest(batch, residual, held) if unknown not in (*stated, *found)][:1]
    spare = max(len(rows) - len([unknown for unknown in settled if unknown in unknowns]), 0)
    return [unknown for unknown in found[:spare] if unknown in question.asked]


def residuals_in(work: Work) -> list[sp.Expr]:
    """What each equation says is zero, the last first."""
    residuals = []
    for statement in work.statements:
        sides = [side.value for side in statement.sides if not holds(side.value, Curve, Opaque) and side.sign == "="]
        if "zero" in work.words and order_of(statement.sides[0].value) == 1:
            residuals += sides[-1:]  # the scores, and `where these are all zero`
        if not (statement.is_supposed or statement.is_interval):
            residuals += [minus(left, right) for left, right in zip(sides, sides[1:], strict=False)]
    return residuals[::-1]


def _gradient(batch: Batch, residual: sp.Expr) -> Array:
    """How the equation changes with each unknown around the estimate, over a step wide enough to cross a kink."""
    width = 0.5 if holds(residual, sp.sign) else 1e-5
    columns = []
    for unknown, best in batch.best.items():
        moved = best + np.array([[width], [-width]]) * (np.abs(best) + 0.01)
        ends = batch.of(residual, batch.best | {unknown: moved, batch.hats[unknown]: moved}, 2) + np.zeros((2, 1))
        columns.append(np.nan_to_num(ends[0] - ends[1], posinf=0, neginf=0))
    gradient = np.array(columns).T
    length = np.linalg.norm(gradient, axis=1, keepdims=True)
    return np.where(length > 1e-10, gradient / np.maximum(length, 1e-300), 0)


def _rank(rows: list[Array]) -> int:
    return int(np.median(np.linalg.matrix_rank(np.stack(rows, 1), tol=1e-4))) if rows else 0


def _likeliest(batch: Batch, residual: sp.Expr, held: list[sp.Symbol]) -> list[sp.Symbol]:
    """The unknown whose score the equation is comes first."""
    row = _gradient(batch, residual)
    return sorted(held, key=lambda unknown: _rank([row, _gradient(batch, Rate(batch.objective, unknown))]))
