"""Whether a formula is a maximiser, on every sample or for the numbers of the exercise."""

from dataclasses import dataclass

import numpy as np
import sympy as sp

from derive.algebra.evaluate import evaluate
from derive.algebra.nodes import Entry, Reduction, symbols_in
from derive.algebra.quadrature import Array
from derive.algebra.terms import find
from derive.grading.nodes import Ranked, holds
from derive.grading.question import Question
from derive.grading.reading.names import rival_hat
from derive.grading.reading.statements import Side
from derive.grading.reading.syntax import leaves
from derive.grading.samples import Batch, Mask


@dataclass(frozen=True)
class Miss:
    """A data set on which a formula is not a maximiser."""

    batch: Batch
    world: int
    value: float


def values_on(question: Question, batch: Batch, formula: sp.Expr) -> Array:
    """The estimates of the other unknowns take their true values, so that one slip is not counted twice."""
    hats = question.words.hats
    if symbols_in(formula) & {rival_hat(hat) for hat in hats.values()}:
        rivals = {
            rival_hat(hats[unknown]): value for unknown, value in question.key.mle_on(batch).items() if unknown in hats
        }
        return batch.of(formula, batch.best | rivals)
    return batch.of(formula, batch.best)


def close(left: Array, right: Array, tolerance: float = 1e-6) -> Mask:
    with np.errstate(all="ignore"):
        return np.abs(left - right) <= tolerance * np.abs(right) + 1e-10


def is_best(question: Question, batch: Batch, unknown: sp.Symbol, formula: sp.Expr) -> tuple[Mask, Array]:
    """Where the formula is right, and its values."""
    values, truth = values_on(question, batch, formula), batch.values[question.words.hats[unknown]]
    right = close(values, truth, 1e-6 if question.derivation.kind == "closed" else 1e-4)
    if not right.all() and unknown in batch.best:
        right |= _ties(batch, unknown, values)
    if not right.all() and right.mean() > 0.5:
        right |= _divides_by_zero(batch, formula)
    return right, values


def _ties(batch: Batch, unknown: sp.Symbol, values: Array) -> Mask:
    with np.errstate(all="ignore"):
        inward = 0 if batch.model.is_discrete(unknown) else 1e-11  # rounding must not push an end point outside
        point = batch.best | {unknown: values + inward * (batch.best[unknown] - values)}
        top = batch.of(batch.objective, batch.best)
        return (
            (batch.of(batch.objective, point) >= top - 1e-10 * (1 + np.abs(top)))
            & batch.allows(point)
            & np.isfinite(top + values)
        )


def _divides_by_zero(batch: Batch, formula: sp.Expr) -> Mask:
    """1/(1 + alpha_0/alpha_1) is not wrong for having no value when alpha_1 is 0."""
    divisors = [node.base for node in find(formula, sp.Pow) if node.exp.is_Number and node.exp < 0]
    return np.any([np.zeros(batch.count, bool), *(batch.of(divisor, batch.best) == 0 for divisor in divisors)], 0)


def miss_among(question: Question, batches: list[Batch], unknown: sp.Symbol, formula: sp.Expr) -> Miss | None:
    for batch in batches:
        right, values = is_best(question, batch, unknown, formula)
        if not right.all():
            world = int(np.argmax(~right * (1 + np.isfinite(values))))
            return Miss(batch, world, float(values[world]))
    return None


def uses_data(question: Question, formula: sp.Expr) -> bool:
    model = question.model
    return holds(formula, Reduction, Entry, Ranked) or bool(symbols_in(formula) - {*model.known, *model.sizes.values()})


def miss_of(question: Question, unknown: sp.Symbol, formula: sp.Expr) -> Miss | None:
    """A formula in the data must hold for all data. It may have the exercise's sizes and known values put in."""
    given = question.given
    if given and not uses_data(question, formula) and (question.model.observations or not symbols_in(formula)):
        return miss_among(question, [given], unknown, formula)
    miss = miss_among(question, question.samples.batches, unknown, formula)
    return miss and (miss_among(question, question.pinned.batches, unknown, formula) if question.inputs else miss)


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
