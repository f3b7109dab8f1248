"""A regression's objective on some data, and its derivatives by the chain rule."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import sympy as sp

from derive.algebra.calculus import derivative
from derive.algebra.nodes import Entry, Group, Phi, Sigmoid, Total, symbols_in
from derive.algebra.terms import ONE, find, rewrite, substitute
from derive.inference.stages import Minimise
from derive.numeric.compiler.entrywise import ROW, Program, bulk_of, stabilised
from derive.numeric.descent.newton import SINGULAR, with_kinks
from derive.numeric.kernels.linear.design import Design
from derive.numeric.kernels.linear.penalties import Penalties
from derive.numeric.stable import Expm1, Log1p, LogPhi, LogSigmoid, complement

LEVEL = 1e-6  # a change in one row's log-likelihood
FAR = 1e30  # a move of the predictor, beyond any scale of the loss
ROUNDING = 1e-13  # of a sum, beside the sizes of its terms


class Loss:
    """One observation's loss and its derivatives, compiled."""

    def __init__(self, stage: Minimise, size: str) -> None:
        self.stage, self.size = stage, size
        self.variables = [each.name for each in (stage.part.eta, *stage.others)]
        self.data = [entry.base.name for entry in stage.part.law.data]
        loss = stabilised(stage.loss)
        if find(loss, LogPhi):  # far in a tail, the density over Phi is 0/0
            stage = with_derivatives_of(loss, stage)
        gradient = list(map(_with_expm1, stage.gradient))
        hessian = [_with_expm1(entry) for row in stage.hessian for entry in row]
        self.value = Program([loss, bulk_of(loss)])
        self.safe = Program([loss, *gradient, *hessian])
        first = [Total(self._hurried(loss), ROW, ONE), *map(self._hurried, gradient)]
        self.first, self.second = Program(first), Program([*first, *map(self._hurried, hessian)])
        self.domain = Program(stage.domain) if stage.domain else None
        self.may_cancel = bool(find(loss, Expm1))  # in the derivatives, where the loss levels off
        self.noise = ROUNDING if stage.scale == 1 else 0.0  # for each row, where the loss has no unit

    def within_domain(self, values: Mapping[str, Any]) -> tuple[Any, Any]:
        """Each row's loss, which is infinite where the family has none; and the sizes of its terms."""
        losses, bulk = self.value(values, careful=True)
        for holds in self.domain(values) if self.domain else ():
            losses = np.where(holds, losses, np.inf)
        return losses, bulk

    def _hurried(self, expr: sp.Expr) -> sp.Expr:
        arrays = {each: Entry(each, ROW) for each in symbols_in(expr) if each.name in (self.variables[0], *self.data)}
        return rewrite(substitute(expr, arrays), _by_its_exponential)


def with_derivatives_of(loss: sp.Expr, stage: Minimise) -> Minimise:
    """Term by term. The stage's own are in their shortest forms, which may lose their digits at an edge."""
    variables = (stage.part.eta, *stage.others)
    gradient = tuple(derivative(loss, each) for each in variables)
    hessian = tuple(tuple(derivative(slope, each) for each in variables) for slope in gradient)
    return replace(stage, loss=loss, gradient=gradient, hessian=hessian)


def _with_expm1(expr: sp.Expr) -> sp.Expr:
    """Rounding in 1 - exp(z) would give the slope a false root.

    1 - sigmoid(z) stays: where the slope has rounded to 0, the curvature must do so too.
    """
    return rewrite(expr, lambda node: node if find(node, (Sigmoid, Phi)) else complement(node))


def _by_its_exponential(node: sp.Expr) -> sp.Expr:
    """sigmoid(z), sigmoid(-z) and log(sigmoid(-z)) from exp(z) alone. If that overflows, the safe forms take over."""
    if not isinstance(node, (Sigmoid, LogSigmoid)):
        return node
    is_negated = (z := node.args[0]).could_extract_minus_sign()
    odds = sp.exp(Group(-z if is_negated else z), evaluate=False)
    if isinstance(node, Sigmoid):
        return Group((1 if is_negated else odds) / Group(1 + odds))
    return -Log1p(odds) if is_negated else node


class SummedLoss:
    def __init__(
        self,
        loss: Loss,
        design: Design,
        offset: Any,
        penalties: Penalties | None,
        values: Mapping[str, Any],
        share: int = 1,
    ) -> None:
        """With a `share` above 1, the rows stand for that many times as many."""
        self.loss, self.design, self.penalties, self.share = loss, design, penalties, share
        self.kinks = penalties.kinks if penalties else None
        self.n, self.width = design.x.shape[0], design.width
        self.noise = loss.noise * self.n * share
        self.offset = None if loss.stage.part.offset is sp.S.Zero else np.full(self.n, offset)
        self.values = {**values, loss.size: np.float64(self.n * share)}
        self.blocks = [(rows, block, self.of_rows(rows)) for rows, block in design.blocks()]

    def of_rows(self, rows: slice) -> dict[str, Any]:
        return self.values | {name: self.values[name][rows] for name in self.loss.data}

    def __call__(self, point: Any, stride: int) -> tuple[float, Any, Any]:
        """The Hessian is from every row of that stride, and None for a stride of 0."""
        value, gradient, hessian = self._block(point, stride, *self.blocks[0])
        for block in self.blocks[1:]:
            more = self._block(point, stride, *block)
            value, gradient, hessian = value + more[0], gradient + more[1], hessian + more[2] if stride else None
        if self.share > 1:
            value, gradient, hessian = (
                value * self.share,
                gradient * self.share,
                hessian * self.share if stride else None,
            )
        if self.penalties is None:
            return value, gradient, hessian
        more = self.penalties.smooth(point, self.values)
        return value + more[0], gradient + more[1], hessian + more[2] if stride else None

    def total(self, point: Any) -> float:
        """The whole objective, which is infinite where it has no value."""
        value = with_kinks(self(point, 0)[0], point, self.kinks)
        return np.inf if math.isnan(value) else value

    def at(self, point: Any) -> dict[str, Any]:
        """The data, with the predictor and the other unknowns."""
        eta = self.design.times(point[: self.width]) + (0 if self.offset is None else self.offset)
        return self.values | dict(zip(self.loss.variables, (eta, *point[self.width :]), strict=True))

    def _block(
        self, point: Any, stride: int, rows: slice, design: Design, values: dict[str, Any]
    ) -> tuple[float, Any, Any]:
        loss, count, design = self.loss, len(self.loss.variables), design.as_floats()
        eta = design.times(point[: self.width])
        values[loss.variables[0]] = eta if self.offset is None else eta + self.offset[rows]
        if count > 1:
            values |= zip(loss.variables[1:], point[self.width :], strict=True)
        if loss.domain and not all(holds.all() for holds in loss.domain(values)):
            return np.inf, np.zeros(len(point)), np.eye(len(point))
        value, *parts = (loss.second if stride else loss.first)(values)
        checked = sum(map(np.sum, parts)) if count > 1 else parts[0].dot(parts[0]) if parts[0].ndim else 0
        if not math.isfinite(value + checked):
            losses, *parts = loss.safe(values, careful=True)
            value = losses.sum()
        if count > 1 or parts[-1].ndim == 0 or parts[0].ndim == 0:
            parts = [np.full(len(eta), term) for term in parts]
        gradient, hessian = design.back(parts[0]), None
        if stride == 1:
            hessian = design.gram(parts[count])
        elif stride:
            weights = parts[count][::stride]
            hessian = design.rows(slice(0, None, stride)).gram(weights) * (len(eta) / len(weights))
        if count > 1:
            gradient = np.append(gradient, [term.sum() for term in parts[1:count]])
        if count > 1 and stride:
            table = np.reshape(parts[count:], (count, count, -1))
            mixed = design.back(table[0, 1:].T)
            hessian = np.block([[hessian, mixed], [mixed.T, table[1:, 1:].sum(2)]])
        return value, gradient, hessian

    def part(self, stride: int) -> "SummedLoss":
        """Every row of that stride, standing for all."""
        rows = slice(0, None, stride)
        design = Design(self.design.x[rows].astype(float), self.design.has_ones)
        offset = 0 if self.offset is None else self.offset[rows]
        return SummedLoss(self.loss, design, offset, self.penalties, self.of_rows(rows), stride * self.share)

    def with_loss(self, loss: Loss, values: Mapping[str, Any]) -> "SummedLoss":
        return SummedLoss(loss, self.design, self.offset, self.penalties, {**self.values, **values}, self.share)

    def soften(self, softness: float) -> None:
        for values in (self.values, *(block[2] for block in self.blocks)):
            values[str(self.loss.stage.softness)] = np.float64(softness)

    def is_on_a_plateau(self, point: Any) -> bool:
        """Whether some coefficients rest on rows whose loss has levelled off, so that rounding ended the search."""
        values = self.at(point)
        eta = values[self.loss.variables[0]]
        reach = 1 + abs(eta) / 20

        def moved(by: float) -> Any:
            return self.loss.value(values | {self.loss.variables[0]: eta + by * reach}, careful=True)[0]

        here = moved(0)
        if not (is_level := np.maximum(abs(moved(-1) - here), abs(moved(1) - here)) < LEVEL).any():
            return False
        is_level &= ~(np.minimum(moved(-FAR), moved(FAR)) > here + LEVEL)  # a wide bowl is no plateau
        free = ~self.penalties.is_penalised[: self.width] if self.penalties else np.ones(self.width, bool)
        if self.kinks:
            free &= self.kinks.is_free(point)[: self.width]
        if not is_level.any() or not free.any():
            return False
        # An eigenvalue, since rounding swells the last pivot where the columns are far from 0.
        scale = np.sqrt(self.design.gram().diagonal()[free]) + 1e-300
        held = self.design.gram(1.0 - is_level)[free][:, free] / scale / scale[:, None]
        return bool(np.linalg.eigvalsh(held)[0] < SINGULAR)

    def is_rounding(self, point: Any) -> bool:
        """Whether the loss is a small difference of huge terms, as where a shape parameter has run off."""
        losses, bulk = self.loss.value(self.at(point), careful=True)
        return bool(ROUNDING * np.mean(bulk) > 1e-6 * (1 + np.abs(losses).mean()))
