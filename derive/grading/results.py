"""Whether a formula is a maximiser, on every sample or for the numbers of the exercise."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import sympy as sp

from derive.algebra.evaluate import evaluate
from derive.algebra.nodes import Entry, Reduction, symbols_in
from derive.algebra.quadrature import Array
from derive.grading.extremes import constants_in
from derive.grading.nodes import Ranked, holds
from derive.grading.question import Question
from derive.grading.reading.names import rival_hat
from derive.grading.reading.statements import Side
from derive.grading.reading.syntax import leaves
from derive.grading.samples import Batch, Mask, Values, in_sample_points

ROUNDING = 2e-14  # relative; formulas that differ by more are looked at closely


@dataclass(frozen=True)
class Miss:
    """A data set on which a formula is not a maximiser."""

    batch: Batch
    sample_point: int
    value: float


def values_on(question: Question, batch: Batch, formula: sp.Expr) -> Array:
    """The estimates of the other unknowns take their true values, so that one slip is not counted twice."""
    return batch.of(formula, batch.best | _rivals(question, batch, formula))


def _rivals(question: Question, batch: Batch, formula: sp.Expr) -> Values:
    """The MLE, where a MAP estimate is written in terms of it."""
    hats = question.words.hats
    if not symbols_in(formula) & {rival_hat(hat) for hat in hats.values()}:
        return {}
    found = question.key.mle_on(batch)
    return {
        rival_hat(hat): found.get(unknown, np.full(1, np.nan)) for unknown, hat in hats.items() if unknown in batch.best
    }


def close(left: Array, right: Array, tolerance: float = 1e-6) -> Mask:
    """Loosely, for naming a mistake."""
    with np.errstate(all="ignore"):
        return np.abs(left - right) <= tolerance * np.abs(right) + 1e-10


def is_best(question: Question, batch: Batch, unknown: sp.Symbol, formula: sp.Expr) -> tuple[Mask, Array]:
    """Where the formula is right, and its values."""
    hat, values = question.words.hats[unknown], values_on(question, batch, formula)
    gap, margin = np.abs(values - batch.values[hat]), ROUNDING * np.abs(batch.values[hat])
    if (right := gap <= margin).all():
        return right, values
    margin = margin + batch.own_error(question.model.reports.get(unknown, hat))
    if (right := gap <= margin).all():
        return right, values
    rivals, is_open = _rivals(question, batch, formula), ~right
    doubtful, is_lost = batch.among(is_open), np.zeros_like(right)
    error, is_lost[is_open] = doubtful.error_in(formula, in_sample_points(rivals, is_open))
    margin[is_open] += error
    right = gap <= margin
    if not right.all() and unknown in batch.best:
        right |= _ties(batch, unknown, values, margin)
    # 1/(1 + alpha_0/alpha_1) is not wrong for having no value when alpha_1 is 0, nor a product for overflowing.
    if batch.is_extreme or right.mean() > 0.5:
        right |= is_lost
    return right | (batch.is_extreme & ~np.isfinite(sum(rivals.values()))), values


def _ties(batch: Batch, unknown: sp.Symbol, values: Array, margin: Array) -> Mask:
    """Where another value is as high: on a flat top or a second peak, but not on the shoulder of the same peak."""
    objective, best = batch.objective, batch.best[unknown]
    if unknown in batch.scores:  # rounding must not push an end point outside
        values = values + np.clip(best - values, -margin, margin)
    top, error = batch.of(objective, batch.best), 2 * batch.own_error(objective)
    height = batch.of(objective, batch.best | {unknown: values})
    is_high = (height >= top - error) & batch.allows(batch.best | {unknown: values}) & np.isfinite(top + values)
    if unknown not in batch.scores or not is_high.any():
        return is_high
    # Not the middle, which may be a third peak of a wave.
    between = {unknown: best + 0.382 * (values - best)}
    has_dip = ~(batch.of(objective, batch.best | between) >= top - 10 * error)
    return is_high & (has_dip | (height > top + error) | batch.is_zero(batch.scores[unknown], between))


def miss_among(question: Question, batches: Iterable[Batch], unknown: sp.Symbol, formula: sp.Expr) -> Miss | None:
    for batch in batches:
        right, values = is_best(question, batch, unknown, formula)
        if not right.all():
            sample_point = int(np.argmax(~right * (1 + np.isfinite(values))))
            return Miss(batch, sample_point, float(values[sample_point]))
    return None


def uses_data(question: Question, formula: sp.Expr) -> bool:
    model = question.model
    return holds(formula, Reduction, Entry, Ranked) or bool(symbols_in(formula) - {*model.known, *model.sizes.values()})


def _links_estimates(question: Question, formula: sp.Expr) -> bool:
    """As b = a/2.33 does, which is an estimating equation with the exercise's numbers put in."""
    has_number = any(constant != 1 for constant in constants_in(formula))
    return question.derivation.kind == "numeric" and symbols_in(formula) <= question.moving and has_number


def miss_of(question: Question, unknown: sp.Symbol, formula: sp.Expr) -> Miss | None:
    """A formula in the data must hold for all data. It may have the exercise's sizes and known values put in."""
    given = question.given
    if given and not uses_data(question, formula) and (question.model.observations or not symbols_in(formula)):
        return miss_among(question, [given], unknown, formula)
    miss = miss_among(question, question.samples.for_answer(formula), unknown, formula)
    if miss and given and _links_estimates(question, formula):
        return miss_among(question, [given], unknown, formula)
    if miss and question.inputs:
        return miss_among(question, question.pinned.for_answer(formula), unknown, formula)
    return miss


def is_rounded(side: Side, truth: float) -> bool:
    """Whether the side is a decimal, with two significant digits or more, to which the truth rounds."""
    parts = leaves(side.tree)
    numbers = [part for part in parts if part.type == "NUMBER"]
    is_scientific = len(numbers) == 3 and numbers[1] == "10"
    if (
        symbols_in(side.value)
        or not (is_scientific or len(numbers) == 1)
        or any(part.type in ("FUNC", "NAME") for part in parts)
    ):
        return False
    digits = numbers[0].lower().partition("e")[0]
    significant = digits.replace(".", "").lstrip("0")
    value = number_of(side.value)
    unit = abs(value) / int(significant) if significant else 0
    return len(significant) >= 2 and abs(value - truth) <= unit * (0.5 + 1e-9)


def number_of(expr: sp.Expr) -> float:
    return float(evaluate(expr, {}))
