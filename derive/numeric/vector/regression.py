"""Regression with any scalar family: least squares where the loss is a square, and Newton's method otherwise."""

from functools import cached_property
from typing import Any

import numpy as np
import sympy as sp

from derive.algebra.collecting import expand
from derive.algebra.nodes import Total
from derive.algebra.terms import depends, ungroup
from derive.algebra.vector.value import value
from derive.errors import NoEstimateError
from derive.inference.vector.embedding import spelled_out
from derive.inference.vector.stages import Minimise
from derive.model.vector.parts import VectorModel
from derive.model.vector.roles import bare
from derive.numeric.vector.conditions import Conditions
from derive.numeric.vector.data import Data, is_sparse
from derive.numeric.vector.descent import minimum
from derive.numeric.vector.design import Design, Terms
from derive.numeric.vector.formulas import Program, stabilised
from derive.numeric.vector.kernel import Arrays, Axes, Kernel, Withheld, mean_of, outcomes_of, ranges_of
from derive.numeric.vector.least_squares import Squares
from derive.numeric.vector.loss import Loss, SummedLoss
from derive.numeric.vector.newton import NoMinimum
from derive.numeric.vector.penalties import Penalties, Priors

SEPARATED = (
    "no estimate: the classes are separated (a hyperplane divides them, or only one occurs), so the likelihood keeps "
    "rising as the coefficients grow; a prior on the coefficients keeps the weights finite"
)
KINKED = "the objective has kinks, so its curvature does not measure the uncertainty"
ENDLESS = (
    "no estimate: the search found no maximum; the objective keeps rising as some coefficients grow, as with separated "
    "data or counts that are all zero, or towards the edge of what the family allows"
)


def _sum_of_squares_in(stage: Minimise) -> str:
    """The name that the other unknowns' estimates have for the summed loss, if they need nothing else of the data."""
    if not stage.squares or not stage.rest or stage.rest.kind != "closed" or len(stage.rest.statistics) != 1:
        return ""
    [(name, node)], (weight, target) = stage.rest.statistics.items(), stage.squares
    is_same = (
        isinstance(node, Total)
        and expand(ungroup(bare(node.body)) - ungroup(weight * (target - stage.part.eta) ** 2)) == 0
    )
    return name if is_same else ""


class RegressionKernel(Kernel):
    def __init__(self, stage: Minimise, model: VectorModel) -> None:
        self.stage, self.name, self.scalar, self.eta = stage, stage.part.data, stage.part.law, stage.part.eta.name
        self.terms, self.priors = Terms(stage.part), Priors(stage, model)
        whole = [bare(each) for each in self.scalar.integers if not depends(each, self.scalar.sought)]
        self.conditions, self.size = Conditions(stage.requires, whole), model.sizes[model.index].name
        is_square = stage.squares and all(
            each.is_quadratic and (each.curvature != 0 or each.smooth == 0 or each.is_bounded)
            for each in stage.penalties
        )
        self.squares = Program(stage.squares) if stage.squares and is_square else None
        self.is_weighted = stage.squares and stage.squares[0] != 1
        self.rest = stage.rest and stage.rest.function()
        self.sum_name = _sum_of_squares_in(stage)
        self.given = [each.name for each in (*(entry.base for entry in self.scalar.data), *self.scalar.known)]
        if self.squares or (stage.is_convex and not stage.softness):
            self.tables = [term.source.name for term in stage.part.terms if term.kind == "matrix"]

    @cached_property
    def loss(self) -> Loss:
        return Loss(self.stage, self.size)

    def estimate(self, data: Data) -> Arrays:
        design, offset, widths = self.terms.design(data)
        penalties = self.priors(data, widths, len(self.stage.others))
        self.conditions.require(data.values)
        try:
            point, squares = self._minimum(design, offset, penalties, data)
        except NoMinimum as failure:
            point, squares = self._second_try(design, offset, penalties, data, failure), None
        found = self.terms.split(point, widths)
        for at, unknown in enumerate(self.stage.others, design.width):
            found[self.scalar.own(unknown).name] = np.sqrt(point[at]) if unknown in self.scalar.squares else point[at]
        if not self.rest:
            return found
        if squares and self.sum_name and (total := squares.at(point)) and data.n > design.width:
            return found | self._from_the_sum(data, total)
        return found | self.the_rest(data, design.times(point) + offset, design.width)

    def _minimum(
        self, design: Design, offset: Any, penalties: Penalties | None, data: Data
    ) -> tuple[Any, Squares | None]:
        if not self.squares:
            if self.stage.softness or not self.stage.is_convex:
                self._require_independent(design, penalties, data)
            return minimum(SummedLoss(self.loss, design, offset, penalties, data.values)).point, None
        weights, target = self.squares(data.values)
        weights = np.full(data.n, weights) if self.is_weighted else None
        squares = Squares(design, target - offset if self.terms.has_offset else target, weights)
        return squares.minimum(penalties), squares

    def _require_independent(self, design: Design, penalties: Penalties | None, data: Data) -> None:
        self.terms.require_independent(
            design, ~penalties.is_penalised[: design.width] if penalties else np.ones(design.width, bool), data
        )

    def _second_try(
        self, design: Design, offset: Any, penalties: Penalties | None, data: Data, failure: NoMinimum
    ) -> Any:
        """Columns far from 0 look collinear with the intercept until they are centred."""
        self._require_independent(design, penalties, data)
        if self.terms.has_intercept and 0 not in self.priors.by_term and not is_sparse(design.x):
            centred, means = design.centred()
            try:
                point, _ = self._minimum(centred, offset, penalties, data)
                point[0] -= means @ point[: design.width]
                return point
            except NoMinimum as again:
                failure = again
        if failure.args:
            self.terms.require_independent(design, failure.args[0][: design.width], data)
        if self.squares:
            raise NoEstimateError(
                "no estimate: the columns are so nearly collinear that rounding would decide the coefficients"
            )
        raise NoEstimateError(ENDLESS if outcomes_of(self.scalar) is None else SEPARATED)

    def _from_the_sum(self, data: Data, total: Any) -> Arrays:
        model = self.stage.rest.model
        inputs = {each.name: data.values[each.name] for each in model.known}
        return self.rest(
            **inputs, **{each.name: float(data.n) for each in model.sizes.values()}, **{self.sum_name: total}
        )

    def the_rest(self, data: Data, eta: Any, width: int) -> Arrays:
        if data.n <= width and not self.scalar.priors and not self.priors.is_bounded:
            raise NoEstimateError(
                f"no estimate: {width} coefficients fit any {data.n} observations exactly, leaving no spread"
            )
        inputs = {name: data.values[name] for name in self.given} | {self.eta: eta}
        try:
            return self.rest(**inputs)
        except NoEstimateError:
            if not self.squares or self.stage.rest.kind != "closed" or data.n <= width:
                raise
        values = {sp.Symbol(name): each for name, each in inputs.items()} | {sp.Symbol(self.size): data.n}
        return {
            name: value(spelled_out(each, self.stage.rest), values) for name, each in self.stage.rest.estimates.items()
        }

    def axes(self, data: Data) -> Axes:
        others: Axes = {self.scalar.own(unknown).name: [] for unknown in self.scalar.sought if unknown.name != self.eta}
        return self.terms.axes(data) | others

    def values(self, data: Data) -> dict[str, Any]:
        design, offset, _ = self.terms.design(data)
        squares = {square.name: data.values[root.name] ** 2 for square, root in self.scalar.squares.items()}
        return {**data.values, **squares, self.eta: design.times(self.terms.joined(data)) + offset}

    @cached_property
    def _log_density(self) -> Program:
        return Program([stabilised(self.stage.log_density)])

    def log_density(self, data: Data) -> Any:
        logs = self._log_density(values := self.values(data), careful=True)[0]
        is_exact = any(values[square.name] == 0 for square in self.scalar.squares)
        return np.full(data.n, np.inf) if is_exact else logs

    def mean(self, data: Data) -> Any:
        program = mean_of(self.scalar)
        return program(self.values(data))[0] if program else super().mean(data)

    def outcomes(self, data: Data) -> Any:
        return outcomes_of(self.scalar)

    def stderr(self, data: Data) -> Arrays:
        """Unknowns that only scale the loss are uncorrelated with the coefficients at the maximum."""
        design, offset, widths = self.terms.design(data)
        penalties, values = self.priors(data, widths, len(self.stage.others)), self.values(data)
        if self.stage.softness or any(each.l1 != 0 for each in self.stage.penalties):
            raise Withheld(KINKED)
        point = np.append(self.terms.joined(data), [values[each.name] for each in self.stage.others])
        if penalties and penalties.kinks and not penalties.kinks.is_free(point).all():
            raise Withheld("some coefficients are on their bounds")
        if not np.isfinite(scale := self.priors.scale(values)[0]):
            raise Withheld("the fit is exact")
        if self.squares and not penalties and not is_sparse(design.x):
            roots = np.sqrt(2 * np.full(data.n, self.squares(values)[0]))
            variances = (np.linalg.inv(np.linalg.qr(design.full() * roots[:, None], "r")) ** 2).sum(1)
        else:
            variances = np.linalg.inv(
                SummedLoss(self.loss, design, offset, penalties, data.values)(point, 1)[2]
            ).diagonal()
        errors = np.sqrt(variances / scale)
        found = self.terms.split(errors[: design.width], widths)
        for unknown, error in zip(self.stage.others, errors[design.width :], strict=True):
            own = self.scalar.own(unknown).name
            found[own] = error / (2 * values[own]) if unknown in self.scalar.squares else error
        inputs = {name: values[name] for name in (*self.given, self.eta)}
        return found | (self.stage.rest.fit(**inputs).stderr or {}) if self.rest else found

    def ranges(self) -> dict[str, tuple[float, float]]:
        bounded = (each for each in self.stage.penalties if each.lower.is_number and each.upper.is_number)
        return ranges_of(self.scalar) | {each.name: (float(each.lower), float(each.upper)) for each in bounded}
