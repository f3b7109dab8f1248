"""Statistics in place of the data of a block with arrays: their shapes, and what any data would make true of them."""

from collections.abc import Collection
from typing import Any

import numpy as np
import sympy as sp

from derive.algebra.indexed.values import value
from derive.algebra.nodes import symbols_in
from derive.errors import DataError, NoEstimateError
from derive.inference.blocks.block import ArrayBlock
from derive.inference.blocks.sufficient import SIZES, Statistic
from derive.model.arrays import Axis, Domain
from derive.model.model import Model
from derive.numeric.checks import require_counts, require_definite
from derive.numeric.data import Data
from derive.numeric.inputs import listed, missing

DESIGN = "#columns"  # the size of an axis that runs over the columns of a design matrix
ROUNDING = 1e-9  # that is allowed in a correlation matrix


def impossible(reason: str, name: str) -> DataError:
    return DataError(f"no data have these statistics: {reason}", name=name)


def require_statistics(block: ArrayBlock, names: Collection[str], sizes: Collection[str]) -> None:
    """`sizes` are those of the samples that cannot be done without."""
    model, needed = block.model, {each.name: each.definition for each in block.sufficient.values()}
    if not needed:
        unknowns = listed([name.name for name in block.part.unknowns])
        raise DataError(f"derive has no statistics that settle {unknowns}; give the data")
    used = {name.name for factor in block.part.factors for name in factor.symbols}
    known = [name for name, each in model.inputs.items() if name in used and not each.sample and not each.optional]
    required = [*(each.name for each in block.sufficient.values() if not each.is_optional), *sizes]
    if lacking := [name for name in (*required, *known) if name not in names]:
        raise missing(lacking, needed if lacking[0] in needed else {})


def take_statistics(block: ArrayBlock, data: Data) -> None:
    """They tell the lengths of their axes. Labels that were not listed are numbered from 0."""
    given = {role: each for role, each in block.sufficient.items() if each.name in data.values}
    for each in given.values():
        for axis, length in zip(each.axes, np.shape(data.values[each.name]), strict=True):
            set_length(data, axis, length, each.name)
        _require_domain(each, data.values[each.name])
    for axis, length in data.lengths(block.model).items():
        data.labels |= {name: np.arange(length) for name in axis.labels if name not in data.labels}
    for index, size in (law.ranges[0] for law in block.part.observations if law.sample):
        if size.name in data.values:
            set_size(data, index, size, data.values[size.name], size.name)
    if SIZES in given and len(laws := block.part.observations) == 1:
        set_size(data, *laws[0].ranges[0], data.values[given[SIZES].name].sum(), given[SIZES].name)


def set_length(data: Data, axis: Axis | None, length: int, name: str) -> None:
    if axis and axis.labels:
        stated = next((data.labels[each] for each in axis.labels if each in data.labels), np.arange(length))
        data.labels |= dict.fromkeys(axis.labels, stated)
        wanted, what = len(stated), f"labels of {axis.labels[0]}"
    else:
        wanted, what = data.widths.setdefault(axis.size.name if axis else DESIGN, length), "columns"
    if length != wanted:
        raise DataError(f"{name} has shape {np.shape(data.values[name])}, but there are {wanted} {what}")


def set_size(data: Data, index: sp.Symbol, size: sp.Symbol, count: Any, source: str) -> None:
    if count < 1 or count % 1:
        raise impossible(f"{size} is a whole number of at least 1, but here it is {count:g}", source)
    if (stated := data.sizes.setdefault(index.name, int(count))) != count:
        raise impossible(f"{source} makes {size} {count:g}, but it is {stated}", source)
    data.n = int(count)


def _require_domain(statistic: Statistic, array: Any) -> None:
    name = statistic.name
    if statistic.domain is Domain.COUNTS:
        require_counts(name, np.atleast_1d(array))
    elif statistic.domain is Domain.POSITIVE and np.min(array) < 0:
        raise impossible(f"{name} is a sum of squares, but it holds {np.min(array):g}", name)
    elif statistic.domain is Domain.DEFINITE:
        diagonal = np.abs(np.einsum("...ii->...i", array))
        scale = np.sqrt(diagonal + (diagonal == 0))
        scaled = array / scale[..., None] / scale[..., None, :]
        if not np.allclose(scaled, scaled.swapaxes(-1, -2)) or np.linalg.eigvalsh(scaled).min() < -ROUNDING:
            raise impossible(f"{name} must be symmetric, with no negative eigenvalue", name)


def from_formulas(block: ArrayBlock, data: Data) -> dict[str, Any]:
    """The estimates as the notes give them. A known number may stand for a whole array."""
    model, lengths, definitions = block.model, data.lengths(block.model), block.work.definitions
    values = {sp.Symbol(name): each for name, each in data.values.items()}
    values |= {axis.size: np.float64(length) for axis, length in lengths.items()}
    for name in values.keys() & model.shapes.keys() & set(model.known):
        values[name] = np.broadcast_to(values[name], [lengths.get(axis, 1) for axis in model.shapes[name]])

    def worked_out(formula: sp.Expr) -> Any:
        for name in symbols_in(formula) - values.keys():
            if name in definitions:
                values[name] = worked_out(definitions[name])
            elif name in (axis.size for axis in model.axes):
                raise DataError(f"these inputs do not tell the size {name}; give each known array in full")
        return value(formula, values)

    return {name.name: np.array(worked_out(block.estimates[name.name]), float)[()] for name in block.part.unknowns}


def require_inside(name: str, estimate: Any, lower: Any, model: Model) -> None:
    """A formula also has a value where the objective has no maximum, as for a spread of 0."""
    if not np.isfinite(estimate).all():
        raise NoEstimateError(f"no estimate: the formula for {name} has no value here", name=name)
    if model.domains.get(sp.Symbol(name)) is Domain.DEFINITE:
        require_definite(name, estimate)
    elif np.any(estimate < lower) or (lower == 0 and not np.all(estimate)):
        raise NoEstimateError(f"no estimate: these statistics put {name} on an edge of its range", name=name)
