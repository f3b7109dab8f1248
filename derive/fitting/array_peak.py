"""A block with arrays around its estimate. Where its kernel has no shortcut, its surface follows from the factors."""

from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from derive.algebra.quadrature import Array
from derive.fitting.inner import scalar_errors, scalar_log_likelihood
from derive.fitting.intervals import APPROXIMATE_POSTERIOR, PROFILE, Ends, drop_for, normal_ends
from derive.fitting.profile import profile_ends
from derive.fitting.shortcuts import ends_of
from derive.fitting.surface import AT_AN_EDGE, Surface
from derive.inference.blocks.joint import box_of, is_smooth
from derive.numeric.data import Data
from derive.numeric.descent.joint_loss import JointLoss, TooManyUnknowns
from derive.numeric.kernels.kernel import ArrayKernel, Withheld
from derive.numeric.kernels.separable.kernel import GroupsKernel

MOST_PROFILED = 30  # entries of all the unknowns
MOST_PRODUCTS = 10**8  # observations times the cube of that number


class ArrayPeak:
    def __init__(self, kernel: ArrayKernel, data: Data) -> None:
        self.kernel, self.part, self.data = kernel, kernel.block.part, data
        self.estimates = {name.name: data.values[name.name] for name in self.part.unknowns}
        self._lacks_data = data.has_statistics and any(law.sample for law in kernel.laws)

    def sizes(self) -> dict[str, Any]:
        return {law.sample: self.data.sizes.get(law.sample, np.nan) for law in self.kernel.laws if law.sample}

    def log_likelihood(self) -> float:
        if self._lacks_data:
            return self.kernel.log_likelihood_of_statistics(self.data, scalar_log_likelihood)
        return sum(self.kernel.log_likelihood(self.data.of_sample(law.sample), law) for law in self.kernel.laws)

    @cached_property
    def surface(self) -> Surface:
        kernel, part = self.kernel, self.part
        if self._lacks_data:
            raise Withheld("these statistics settle the estimate, but not its precision; give the data")
        if not is_smooth(part):
            raise Withheld("the objective is not smooth, so its curvature does not measure the uncertainty")
        try:
            loss = JointLoss(kernel.derivatives, box_of(part), kernel.contraction(self.data))
        except TooManyUnknowns as reason:
            raise Withheld(str(reason)) from None
        if not np.isfinite(point := loss.point_of(self.estimates)).all() or loss.total(point) == np.inf:
            raise Withheld(AT_AN_EDGE)

        def entries(at: Array) -> Array:
            return np.concatenate([*map(np.ravel, loss.arrays(at).values())])

        def objectives(points: Array) -> Array:
            is_inside = ((loss.lower <= points) & (points <= loss.upper)).all(1)
            return np.where(is_inside, [-loss.total(each) for each in points], -np.inf)

        surface = Surface.of_loss(loss, point, entries, lambda at: loss.jacobian(at).toarray())
        return replace(surface, lower=loss.lower, upper=loss.upper, objectives=objectives)

    def _by_name(self, entries: Array) -> dict[str, Any]:
        pieces = np.split(entries, np.cumsum([*map(np.size, self.estimates.values())])[:-1])
        return {
            name: it.reshape(np.shape(like)) for (name, like), it in zip(self.estimates.items(), pieces, strict=True)
        }

    @cached_property
    def _known_errors(self) -> dict[str, Any] | None:
        return self.kernel.stderr(self.data, scalar_errors) if self.estimates else {}

    def standard_errors(self) -> dict[str, Any]:
        return self._by_name(self.surface.standard_errors()) if self._known_errors is None else self._known_errors

    def ends(self, level: float) -> Ends:
        """The best kind that is within reach, for each unknown."""
        ends = ends_of(self.kernel, self.data, level, bool(self.part.model.priors))
        with suppress(Withheld):
            if not ends and self._can_be_profiled():
                return self._profiled(level)
        if rest := [name for name in self.estimates if name not in ends]:
            errors, ranges = self.standard_errors(), self.kernel.ranges(self.data)
            ends |= {name: normal_ends(self.estimates[name], errors[name], *ranges[name], level) for name in rest}
        return ends

    def _can_be_profiled(self) -> bool:
        """Not where a sum or a symmetry ties the entries."""
        count = sum(map(np.size, self.estimates.values()))
        is_cheap = count <= MOST_PROFILED and sum(self.data.sizes.values()) * count**3 <= MOST_PRODUCTS
        is_general = self._known_errors is None or isinstance(self.kernel, GroupsKernel)
        return is_cheap and is_general and count == len(self.surface.point)

    def _profiled(self, level: float) -> Ends:
        table = profile_ends(self.surface, np.full(len(self.surface.point), drop_for(level)))
        low, high = map(self._by_name, table.T)
        return {name: (low[name], high[name], APPROXIMATE_POSTERIOR if self.part.priors else PROFILE) for name in low}
