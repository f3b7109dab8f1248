"""Where there is no closed form, the estimating equations are the answer."""

from itertools import combinations, islice, pairwise

import numpy as np
import sympy as sp

from derive.algebra.nodes import symbols_in
from derive.algebra.quadrature import Array
from derive.grading.lines import order_of
from derive.grading.nodes import Curve, Opaque, Rate, holds, minus
from derive.grading.question import Question
from derive.grading.reading.statements import Work
from derive.grading.roots import has_false_root
from derive.grading.samples import Batch, Samples
from derive.grading.stationarity import has_numbers, holds_for_exercise, is_equation
from derive.grading.verdict import Verdict

MAX_CHOICES = 10


def answered(
    question: Question, work: Work, settled: list[sp.Symbol], stated: set[sp.Symbol]
) -> dict[sp.Symbol, Verdict]:
    """One more unknown for each true equation that says something new: an identity or a repeat says nothing."""
    batch, hats = question.samples.moderate[0], question.words.hats
    definitions = question.derivation.solution.definitions
    unknowns = sorted(question.model.sought, key=lambda unknown: hats[unknown] in definitions)
    accepted: list[sp.Expr] = []
    rows: list[Array] = []
    candidates: list[list[sp.Symbol]] = []
    faulty: dict[sp.Symbol, Verdict] = {}
    for residual, line in residuals_in(work):
        held = [unknown for unknown in unknowns if symbols_in(residual) & {unknown, hats[unknown]}]
        if held and _rank([*rows, row := _gradient(batch, residual)]) > _rank(rows) and is_equation(question, residual):
            likeliest = [unknown for unknown in _likeliest(batch, residual, held) if unknown not in stated]
            if fault := _fault(question, [residual, *accepted], [row, *rows]):
                for unknown in likeliest[:1]:
                    faulty.setdefault(
                        unknown, Verdict("incorrect", fault, line, parts={question.names[unknown]: False})
                    )
            else:
                accepted.append(residual)
                rows.append(row)
                candidates.append(likeliest)
    found: list[sp.Symbol] = []
    for likeliest in sorted(candidates, key=len):  # an equation in one unknown has no other to answer
        found += [unknown for unknown in likeliest if unknown not in found][:1]
    spare = max(len(rows) - len([unknown for unknown in settled if unknown in unknowns]), 0)
    right = {unknown: Verdict("correct", parts={question.names[unknown]: True}) for unknown in found[:spare]}
    wrong = dict(list(faulty.items())[: max(len(unknowns) - len(stated) - len(right), 0)])
    return {unknown: verdict for unknown, verdict in (wrong | right).items() if unknown in question.asked}


def _fault(question: Question, system: list[sp.Expr], rows: list[Array]) -> str | None:
    """What keeps the first of these equations, which holds on usual data, from being an answer."""
    residual, usual, given = system[0], question.samples.moderate[0], question.given
    batch = usual
    if not _holds_widely(question.samples, residual):
        if not (given and holds_for_exercise(given, residual, {})):
            return "approximate"
        if not (has_numbers(residual) or _holds_widely(question.pinned, residual)):
            return "approximate"
        batch = given
    elif given and not all(_holds_widely(question.samples, other) for other in system[1:]):
        batch = given
    if batch is given:  # a rounded number moves the true root a little, which does not make it a false one
        system = [minus(each, sp.Float(batch.of(each, batch.best)[0])) for each in system]
    # Scores stand in for the equations that are yet to come. The fault is this one's if no choice of them avoids it.
    choices = combinations(batch.scores.values(), max(len(batch.scores) - len(system), 0))
    systems = [
        [*system, *scores]
        for scores in islice(choices, MAX_CHOICES)
        if _rank([*rows, *(_gradient(usual, score) for score in scores)])
        == len(batch.scores)
        == len(system) + len(scores)
    ]
    return "false-root" if systems and all(has_false_root(batch, each) for each in systems) else None


def _holds_widely(samples: Samples, residual: sp.Expr) -> bool:
    """Exactly, wherever the estimate is a root of the score."""
    for batch in samples.for_answer(residual):
        error, is_lost = batch.error_in(residual)
        if np.any(batch.stationary & ~is_lost & (np.abs(batch.of(residual, batch.best)) > error)):
            return False
    return True


def residuals_in(work: Work) -> list[tuple[sp.Expr, int]]:
    """What each equation says is zero, and its line; the last first."""
    residuals = []
    for statement in work.statements:
        sides = [side for side in statement.sides if not holds(side.value, Curve, Opaque) and side.sign == "="]
        if "zero" in work.words and order_of(statement.sides[0].value) == 1:
            residuals += [(side.value, side.line) for side in sides[-1:]]  # the scores, and `where these are all zero`
        if not (statement.is_supposed or statement.is_interval):
            residuals += [(minus(left.value, right.value), right.line) for left, right in pairwise(sides)]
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
