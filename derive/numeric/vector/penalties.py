"""The penalties on the coefficients of a regression, as arrays."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import sympy as sp

from derive.algebra.terms import substitute
from derive.errors import DataError
from derive.inference.vector.stages import Minimise
from derive.numeric.vector.data import Data
from derive.numeric.vector.formulas import Program
from derive.numeric.vector.gaussian import NormalPriorValues
from derive.numeric.vector.lasso import Kinks


@dataclass
class Penalties:
    """w' matrix w / 2 + linear'w, with formulas for what is not quadratic, and kinks."""

    matrix: Any
    linear: Any  # the gradient at 0
    curved: list[tuple[slice, str, Program]]
    kinks: Kinks | None
    is_penalised: Any  # for each coefficient

    def smooth(self, w: Any, values: dict[str, Any]) -> tuple[float, Any, Any]:
        """The value up to a constant, the gradient and the Hessian."""
        gradient = self.matrix @ w + self.linear
        value, hessian = w @ (gradient + self.linear) / 2, self.matrix.copy() if self.curved else self.matrix
        for place, name, program in self.curved:
            height, slope, curvature = program({**values, name: w[place]})
            value += height.sum()
            gradient[place] += slope
            np.einsum("ii->i", hessian)[place] += curvature
        return value, gradient, hessian


class Priors:
    def __init__(self, stage: Minimise, model: Any) -> None:
        self.stage, self.programs = stage, list[Any]()
        for each in stage.penalties:
            at_zero = (
                (each.curvature, substitute(each.slope, {sp.Symbol(each.name): sp.S.Zero}))
                if each.is_quadratic
                else (sp.S.Zero,) * 2
            )
            curved = None if each.is_quadratic else Program([each.smooth, each.slope, each.curvature])
            vectors = [
                name.name
                for name in sp.Tuple(each.smooth, each.l1).free_symbols
                if name.name != each.name and model.inputs[name.name].ranks == (1,)
            ]
            is_plain = each.smooth == each.l1 == 0 and not each.normal and not each.is_bounded
            self.programs.append(
                None
                if is_plain
                else (
                    Program([*at_zero, each.l1, each.lower, each.upper]),
                    curved,
                    each.normal and NormalPriorValues(each.normal),
                    vectors,
                )
            )
        self.scale = Program([stage.scale])
        self.is_bounded = any(each.is_bounded for each in stage.penalties)
        self.has_kinks = self.is_bounded or any(each.l1 != 0 for each in stage.penalties)

    def __call__(self, data: Data, widths: list[int], extra: int = 0) -> Penalties | None:
        """`extra` counts further unknowns, which have no penalty."""
        if not any(self.programs):
            return None
        size, start = sum(widths) + extra, 0
        table, curved, is_penalised = np.zeros((5, size)), [], np.zeros(size, bool)
        table[3], table[4], matrix = -np.inf, np.inf, np.zeros((size, size))
        for each, programs, width in zip(self.stage.penalties, self.programs, widths, strict=True):
            place, start = slice(start, start + width), start + width
            if programs:
                numbers, formulas, normal, vectors = programs
                for name in vectors:
                    data.require_shape(name, (width,))
                for row, value in zip(table, numbers(data.values), strict=True):
                    row[place] = value
                curved += [(place, each.name, formulas)] if formulas else []
                is_penalised[place] = bool(formulas or normal)
                if normal:
                    centre, precision = normal(data, width)
                    matrix[place, place] = precision / self.scale(data.values)[0]
                    table[1, place] = -matrix[place, place] @ centre
        matrix.flat[:: size + 1] += table[0]
        if self.is_bounded and (table[3] > table[4]).any():
            raise DataError("the lower bound of a coefficient is above its upper bound")
        kinks = Kinks(table[2], table[3], table[4], self.is_bounded) if self.has_kinks else None
        return Penalties(matrix, table[1], curved, kinks, is_penalised | (table[0] > 0) | (table[2] > 0))
