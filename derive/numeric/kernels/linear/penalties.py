"""The penalties on the coefficients of a regression, as arrays."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import sympy as sp

from derive.errors import DataError
from derive.inference.stages import Minimise, Penalty
from derive.model.model import Model
from derive.numeric.compiler.entrywise import Program
from derive.numeric.data import Data
from derive.numeric.descent.lasso import Kinks
from derive.numeric.kernels.normal import NormalPriorValues

CURVATURE, SLOPE, L1, LOWER, UPPER = range(5)  # the rows of a table with one column a coefficient
UNPENALISED = np.array([[0], [0], [0], [-np.inf], [np.inf]])


@dataclass
class Penalties:
    """w' matrix w / 2 + linear'w, with formulas for what is not quadratic, and kinks."""

    matrix: Any
    linear: Any  # the gradient at 0
    curved: list[tuple[slice, str, Program]]
    kinks: Kinks | None

    @property
    def is_penalised(self) -> Any:
        """For each coefficient."""
        found = (self.matrix.diagonal() > 0) | (self.kinks.l1 > 0 if self.kinks else False)
        for place, _, _ in self.curved:
            found[place] = True
        return found

    @property
    def is_unconstrained(self) -> Any:
        """Which coefficients have neither a prior nor a bound."""
        found = ~self.is_penalised & (self.linear == 0)
        return found & np.isinf(self.kinks.lower) & np.isinf(self.kinks.upper) if self.kinks else found

    def smooth(self, w: Any, values: dict[str, Any]) -> tuple[float, Any, Any]:
        """The value up to a constant, the gradient and the Hessian."""
        gradient = self.matrix.dot(w) + self.linear
        value, hessian = w.dot(gradient + self.linear) / 2, self.matrix.copy() if self.curved else self.matrix
        for place, name, program in self.curved:
            each, slope, curvature = program({**values, name: w[place]})
            value += each.sum()
            gradient[place] += slope
            np.einsum("ii->i", hessian)[place] += curvature
        return value, gradient, hessian


def unconstrained(penalties: Penalties | None, width: int) -> Any:
    return penalties.is_unconstrained[:width] if penalties else np.ones(width, bool)


class _Prior:
    """One term's penalty, compiled."""

    def __init__(self, penalty: Penalty, model: Model) -> None:
        self.name = penalty.name
        numbers = {row: each for row, each in enumerate([*penalty.at_zero, penalty.l1]) if each != 0}
        numbers |= {LOWER: penalty.lower, UPPER: penalty.upper} if penalty.is_bounded else {}
        self.rows, self.numbers = list(numbers), Program(numbers.values())
        self.curved = None if penalty.is_quadratic else Program([penalty.smooth, penalty.slope, penalty.curvature])
        self.normal = penalty.normal and NormalPriorValues(penalty.normal)
        names = (each.name for each in sp.Tuple(penalty.smooth, penalty.l1).free_symbols if each.name != self.name)
        self.vectors = [name for name in names if model.inputs[name].ranks == (1,)]


class Priors:
    def __init__(self, stage: Minimise, model: Model) -> None:
        self.by_term = {
            at: _Prior(each, model)
            for at, each in enumerate(stage.penalties)
            if each.smooth != 0 or each.normal or each.is_kinked
        }
        self.scale = Program([stage.scale])
        self.is_bounded = any(each.is_bounded for each in stage.penalties)
        self.has_kinks = any(each.is_kinked for each in stage.penalties)

    def __call__(self, data: Data, widths: list[int], extra: int = 0) -> Penalties | None:
        """`extra` counts further unknowns, which have no penalty."""
        if not self.by_term:
            return None
        size = sum(widths) + extra
        table, matrix, curved = UNPENALISED.repeat(size, 1), np.zeros((size, size)), []
        for at, prior in self.by_term.items():
            place = slice(start := sum(widths[:at]), start + widths[at])
            for name in prior.vectors:
                data.require_shape(name, (widths[at],))
            for row, value in zip(prior.rows, prior.numbers(data.values), strict=True):
                table[row, place] = value
            if prior.curved:
                curved.append((place, prior.name, prior.curved))
            if prior.normal:
                centre, precision = prior.normal(data, widths[at])
                matrix[place, place] = precision / self.scale(data.values)[0]
                table[CURVATURE, place] += matrix.diagonal()[place]
                table[SLOPE, place] = -matrix[place, place] @ centre
        matrix.ravel()[:: size + 1] = table[CURVATURE]
        if self.is_bounded and (table[LOWER] > table[UPPER]).any():
            raise DataError("the lower bound of a coefficient is above its upper bound")
        kinks = Kinks(table[L1], table[LOWER], table[UPPER], self.is_bounded) if self.has_kinks else None
        return Penalties(matrix, table[SLOPE], curved, kinks)
