"""The statistics that a caller may give in place of the data of a block with arrays."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import sympy as sp

from derive.algebra.indexed.nodes import Table, Times, Transpose
from derive.algebra.nodes import Indicator, Total, symbols_in
from derive.algebra.terms import factors
from derive.inference.blocks.working import ArrayWorking
from derive.model.arrays import Axis, Domain

SIZES = "sizes"  # the role of the groups' sizes, which add up to that of the sample


@dataclass(frozen=True)
class Statistic:
    """Its domain is closed: a sum of squares may be 0, and a scatter matrix singular."""

    name: str
    definition: sp.Expr
    axes: tuple[Axis | None, ...] = ()  # None runs over the columns of a design matrix
    domain: Domain | None = None
    is_optional: bool = False


def statistic(name: sp.Symbol, work: ArrayWorking, column: Axis | None = None, is_optional: bool = False) -> Statistic:
    """One that the notes define. `column` is the axis of the vectors and matrices in it."""
    definition = body = work.definitions[name]
    by_size, axes = {axis.size: axis for axis in work.model.axes}, list[Axis | None]()
    while isinstance(body, Table):
        size, body = body.args[2], body.body
        axes.append(by_size[size if size.is_Symbol else size.base])
    rank = np.ndim(work.points.of(name)) - len(axes)
    domain = Domain.DEFINITE if rank == 2 else _domain_of(body) if rank == 0 else None
    return Statistic(name.name, definition, (*axes, *[column] * rank), domain, is_optional)


def _domain_of(formula: sp.Expr) -> Domain | None:
    if not isinstance(formula, Total):
        return None
    body = formula.body
    if all(isinstance(each, Indicator) for each in factors(body)):
        return Domain.COUNTS
    is_square = (body.is_Pow and body.exp == 2) or (
        isinstance(body, Times) and body.args[0] == Transpose(body.args[-1])
    )
    return Domain.POSITIVE if is_square else None


def in_formulas(estimates: Iterable[sp.Expr], work: ArrayWorking, column: Axis | None) -> dict[str, Statistic]:
    """Those that the estimates hold; none, if they hold anything else of the data."""
    pending, found = list(symbols_in(sp.Tuple(*estimates))), dict[sp.Symbol, Statistic]()
    for name in pending:
        if name.name in work.model.inputs and work.model.inputs[name.name].sample:
            return {}
        if name in work.statistics:
            found[name] = statistic(name, work, column)
        elif name in work.definitions:
            pending += [each for each in symbols_in(work.definitions[name]) if each not in pending]
    if any(axis is None or axis.kind == "rows" for each in found.values() for axis in each.axes):
        return {}
    # The groups' sizes are needed for the standard errors, even where the estimates do without them.
    for name in {*symbols_in(sp.Tuple(*(each.definition for each in found.values())))} & {*work.statistics}:
        if (each := statistic(name, work, column)).domain is Domain.COUNTS:
            found[name] = each
    return {SIZES if each.domain is Domain.COUNTS else each.name: each for each in found.values()}
