"""Whether a student's wrong answer is what the first wrong line leads to."""

import numpy as np
import sympy as sp

from derive.algebra.nodes import Indicator, symbols_in
from derive.grading.equations import residuals_in
from derive.grading.nodes import Curve, Rate, holds
from derive.grading.question import Question
from derive.grading.reading.statements import Work
from derive.grading.results import close, values_on
from derive.grading.samples import Batch, Values
from derive.grading.verdict import Slip

STEPS = 12


def follows(question: Question, work: Work, slip: Slip, finals: dict[sp.Symbol, sp.Expr]) -> bool | None:
    """None where that cannot be told, as at an edge or where the line has no value at the student's estimate."""
    batch, residual = question.samples.moderate[0], slip.residual
    is_of_each = residual is not None and symbols_in(residual) & question.model.sizes.keys()
    if residual is None or holds(residual, Curve, Indicator) or is_of_each or slip.role == "prior":
        return None
    if finals:
        theirs = {unknown: values_on(question, batch, formula) for unknown, formula in finals.items()}
        wrong = [u for u, value in theirs.items() if u in batch.best and not close(value, batch.best[u]).all()]
        theirs |= {
            u: batch.of(finals[u], _at(batch, theirs)) for u in finals if symbols_in(finals[u]) & question.moving
        }
        # An objective leads to an estimate by its derivative in that unknown.
        residual = Rate(residual.args[0], wrong[0]) if isinstance(residual, Rate) and wrong else residual
        return _vanishes(batch, residual, theirs)
    equations = [each for each, _ in residuals_in(work) if symbols_in(each) & question.moving]
    if question.derivation.kind != "numeric" or len(batch.best) > 1 or not equations:
        return None
    return _vanishes(batch, equations[0], _root(batch, residual))


def _at(batch: Batch, point: Values) -> Values:
    whole = batch.best | point
    return whole | {batch.hats[unknown]: value for unknown, value in whole.items() if unknown in batch.hats}


def _vanishes(batch: Batch, residual: sp.Expr, point: Values) -> bool | None:
    nearby = {unknown: value * 1.02 for unknown, value in point.items()}
    there, beside = (np.abs(batch.of(residual, _at(batch, each))) + np.zeros(batch.count) for each in (point, nearby))
    judged = np.isfinite(there + beside)
    return bool(np.mean((there <= 0.02 * beside)[judged]) > 0.6) if judged.sum() >= 3 else None  # it may be rounded


def _root(batch: Batch, residual: sp.Expr) -> Values:
    """By Newton's method from the true estimate; NaN where that does not settle."""
    [(unknown, value)] = batch.best.items()
    for _ in range(STEPS):
        at = _at(batch, {unknown: value})
        step = batch.of(residual, at) / batch.of(Rate(residual, unknown), at)
        value = value - np.clip(step, -0.7 * np.abs(value) - 0.05, 0.7 * np.abs(value) + 0.05)
    return {unknown: np.where(np.abs(step) < 1e-7 * np.abs(value), value, np.nan)}
