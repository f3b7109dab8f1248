"""A regression's objective on some data, its derivatives by the chain rule, and the search for its minimum."""

import math
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import sympy as sp

from derive.algebra.nodes import Entry, Group, Sigmoid, Total, symbols_in
from derive.algebra.terms import ONE, rewrite, substitute, terms
from derive.inference.vector.stages import Minimise
from derive.numeric.stable import Log1p, LogSigmoid
from derive.numeric.vector.design import Design
from derive.numeric.vector.formulas import ROW, Program, stabilised
from derive.numeric.vector.newton import Minimum, NoMinimum, minimise, settle
from derive.numeric.vector.penalties import Penalties
from derive.numeric.vector.thinning import part_stride, roughness

RANDOM_STARTS = 4
ROUNDING = 1e-13  # of a sum, beside the sizes of its terms


class Loss:
    """One observation's loss and its derivatives, compiled."""

    def __init__(self, stage: Minimise, size: str) -> None:
        self.stage, self.size = stage, size
        self.variables = [each.name for each in (stage.part.eta, *stage.others)]
        self.data = [entry.base.name for entry in stage.part.law.data]
        loss, hessian = stabilised(stage.loss), [entry for row in stage.hessian for entry in row]
        self.value = Program([loss, sp.Add(*(sp.Abs(term, evaluate=False) for term in terms(loss)))])
        self.safe = Program([loss, *stage.gradient, *hessian])
        first = [Total(self._hurried(loss), ROW, ONE), *map(self._hurried, stage.gradient)]
        self.first, self.second = Program(first), Program([*first, *map(self._hurried, hessian)])
        self.domain = Program(stage.domain) if stage.domain else None
        self.noise = ROUNDING if stage.scale == 1 else 0.0  # for each row, where the loss has no unit

    def _hurried(self, expr: sp.Expr) -> sp.Expr:
        arrays = {each: Entry(each, ROW) for each in symbols_in(expr) if each.name in (self.variables[0], *self.data)}
        return rewrite(substitute(expr, arrays), _by_its_exponential)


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
        self.offset = None if loss.stage.part.offset is sp.S.Zero else np.full(self.n, offset)
        self.values = {**values, loss.size: np.float64(self.n * share)}
        self.blocks = [(rows, block, self._of_rows(rows)) for rows, block in design.blocks()]

    def _of_rows(self, rows: slice) -> dict[str, Any]:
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
        if not math.isfinite(value + parts[0].dot(parts[0]) if parts[0].ndim else value):
            heights, *parts = loss.safe(values, careful=True)
            value = heights.sum()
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

    def minimum(self) -> Minimum:
        """For a convex objective, the first start that works; otherwise the best of all."""
        stage, found, failure = self.loss.stage, list[Any](), NoMinimum()
        with suppress(NoMinimum):
            if start := self._on_a_part():
                return self._from(start if stage.is_convex else Minimum(start.point))
        for point in self._starts():
            try:
                end = Minimum(self._unsoftened(point)) if stage.softness else self._from(Minimum(point))
            except NoMinimum as error:
                failure = error
                continue
            if stage.is_convex:
                return end
            if not self._is_rounding(end.point):
                found.append((self(end.point, 1)[0] + (self.kinks.height(end.point) if self.kinks else 0), end))
        if not found:
            raise failure
        return min(found, key=lambda pair: pair[0])[1]

    def _from(self, start: Minimum) -> Minimum:
        is_convex = self.loss.stage.is_convex
        rough = roughness(self.n, self.width, self.share > 1) if is_convex else None
        enough = min(0.02, (self.width / self.n) ** 0.5) if self.share > 1 else 0.0  # a part is off by that anyway
        return minimise(self, start, self.kinks, is_convex, rough, self.loss.noise * self.n * self.share, enough)

    def _is_rounding(self, point: Any) -> bool:
        """Whether the loss is a small difference of huge terms, as where a shape parameter has run off."""
        self._block(point, 1, *self.blocks[0])  # leaves the point in the block's values
        heights, bulk = self.loss.value(self.blocks[0][2], careful=True)
        return bool(ROUNDING * np.mean(bulk) > 1e-6 * (1 + np.abs(heights).mean()))

    def _on_a_part(self) -> Minimum | None:
        """The minimum for some of the rows of a long table, so that only the last few steps read all of it."""
        if self.loss.stage.softness or (stride := part_stride(self.n, self.width)) <= 2:
            return None
        rows = slice(0, None, stride)
        design = Design(self.design.x[rows].astype(float), self.design.has_ones)
        offset = 0 if self.offset is None else self.offset[rows]
        return SummedLoss(self.loss, design, offset, self.penalties, self._of_rows(rows), stride * self.share).minimum()

    def _soften(self, softness: float) -> None:
        for values in (self.values, *(block[2] for block in self.blocks)):
            values[str(self.loss.stage.softness)] = np.float64(softness)

    def _unsoftened(self, point: Any) -> Any:
        y = self.values[self.loss.stage.part.data]
        for softness in (y.std() or 1.0) * 10.0 ** -np.arange(13):
            self._soften(softness)
            point = settle(self, point, self.kinks)
        if not np.isfinite(self(point, 1)[0]):
            raise NoMinimum
        return point

    def _starts(self) -> Iterator[Any]:
        """Zero suits the usual links. Then come the best constant predictor, and fits to each observation's best."""
        stage = self.loss.stage
        if stage.is_convex and not stage.softness:
            yield self._allowed(np.zeros(self.width))
        if stage.softness:
            self._soften(0.0)
        constant, others = self._best_constant()
        gram = self.design.gram()
        gram += np.diag(1e-10 * gram.diagonal() + 1e-300)
        offset, y = 0 if self.offset is None else self.offset, self.values[stage.part.data]
        targets = [
            np.full(self.n, constant),
            *(each for each in (y, np.log(y + (y.min() == 0))) if np.isfinite(each).all()),
        ]
        starts = [np.append(np.linalg.solve(gram, self.design.back(each - offset)), others) for each in targets]
        yield from map(self._allowed, starts)
        random = np.random.default_rng(0)
        for _ in range(0 if stage.is_convex else RANDOM_STARTS):
            shares = random.exponential(size=self.n) ** 4  # a few rows count for most, as outliers may not
            matrix = self.design.gram(shares) + 1e-6 * gram
            yield self._allowed(np.append(np.linalg.solve(matrix, self.design.back(shares * (y - offset))), others))

    def _allowed(self, point: Any) -> Any:
        kinks = self.kinks
        if not kinks or not kinks.is_bounded:
            return point
        margin = 0.01 * np.minimum(kinks.upper - kinks.lower, 1) * bool(self.penalties and self.penalties.curved)
        return np.clip(point, kinks.lower + margin, kinks.upper - margin)

    def _best_constant(self) -> tuple[float, Any]:
        """Eta and the other unknowns, each in turn from a wide grid."""
        loss, values = self.loss, self._of_rows(slice(0, None, max(1, self.n // 300)))
        y, powers = values[loss.stage.part.data], np.exp(np.arange(-40.0, 41))
        line = np.concatenate([np.arange(-40.0, 41), powers, -powers, [0.25, 0.5, 0.75, y.mean(), np.median(y)]])
        values |= zip(loss.variables, map(np.float64, loss.stage.inside), strict=True)
        for name in loss.variables * 3:
            grid = line if name == loss.variables[0] else np.append(powers, values[name])
            tried = {**values, name: grid[:, None]}
            heights, bulk = loss.value(tried, careful=True)
            heights = heights + ROUNDING * bulk + np.zeros((len(grid), 1))
            for holds in loss.domain(tried) if loss.domain else ():
                heights = np.where(holds, heights, np.inf)
            sums = heights.sum(1)
            values[name] = grid[np.where(np.isfinite(sums), sums, np.inf).argmin()]
        return values[loss.variables[0]], np.array([values[name] for name in loss.variables[1:]])
