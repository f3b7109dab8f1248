"""Closed forms of any shape: formulas, linear systems and scalar estimators, one after another."""

from collections.abc import Sequence

import sympy as sp

from derive.algebra.indexed.calculus import delta, gradient
from derive.algebra.indexed.nodes import Range, entry, over
from derive.algebra.nodes import Total, all_of, cases, relation
from derive.algebra.printing.text import TextPrinter
from derive.algebra.terms import depends, factors, find, terms, ungroup, without
from derive.export.entries import check, fill, indices_in, ranges_for, require, without_sums
from derive.export.plans import part_for
from derive.export.recipe import Estimate, Recipe, Routine
from derive.export.stages.conditions import finite, require_definite, require_supports
from derive.export.tree import call, folded
from derive.export.writer import Writer
from derive.inference.blocks.block import ArrayBlock, Part
from derive.inference.stages import Assign, InTurn, OnNumbers, Solve
from derive.model.arrays import Domain
from derive.model.names import base_of
from derive.numeric.guards import failure

LAST_DIGITS = 1e-13  # a spread this small beside the size of the values is rounding


def in_turn(recipe: Recipe, block: ArrayBlock, stage: InTurn) -> None:
    require_supports(recipe, block.part)
    for move in stage.moves:
        match move:
            case Assign():
                _assign(recipe, move)
            case Solve():
                _solve(recipe, block, move.unknowns)
            case OnNumbers():
                _on_numbers(recipe, move)
    if fitted := [name for move in stage.moves[:-1] if isinstance(move, Solve) for name in move.unknowns]:
        _require_a_spread(recipe, block.part, fitted)


def _assign(recipe: Recipe, move: Assign) -> None:
    for need in move.needs:
        message = f"no estimate: {failure(need, recipe.model)}; an estimate needs {TextPrinter().show(need.condition)}"
        if not recipe.checks(message):
            check(recipe, need.condition, message, move.ranges)
    fill(recipe, move.name, move.formula, move.ranges)
    if move.name in recipe.model.sought:
        require(recipe, finite(move.name), f"the formula for {move.name} has no finite value")
    if recipe.model.domains.get(move.name) is Domain.DEFINITE:
        message = f"no estimate: {move.name} is singular, since the residuals do not span every dimension"
        require_definite(recipe, move.name, message)


def _on_numbers(recipe: Recipe, move: OnNumbers) -> None:
    part = part_for(move.block)
    inputs = {each.name: _input(recipe, each) for each in move.inputs}
    rows = {each.ranges[0][0]: each.ranges for each in move.inputs if each.ranges}
    results = {key: sp.Symbol(key) for key in part.outputs if sp.Symbol(key) in recipe.model.sought}
    recipe.steps.append(Estimate(part, inputs, rows, (), results))


def _input(recipe: Recipe, given: Assign) -> sp.Expr:
    """A sum of squared residuals is 0 if it is no more than the rounding of their terms."""
    total = given.formula
    if not isinstance(total, Total):
        return without_sums(recipe, total, given.ranges)
    value = fill(recipe, recipe.new(given.name.name), total)
    squares = [each for each in factors(total.body) if each.is_Pow and each.exp == 2 and ungroup(each.base).is_Add]
    if len(squares) != 1 or find(total.body, Total) or not depends(squares[0], recipe.model.sought):
        return value
    bulk = sp.Add(*(term**2 for term in terms(ungroup(squares[0].base))))
    size = fill(recipe, recipe.new("bulk"), total.over(without(total.body, *squares) * bulk))
    is_rounding = relation(sp.Le, sp.Abs(value, evaluate=False), LAST_DIGITS**2 * size)
    return fill(
        recipe, recipe.new(given.name.name), cases((sp.S.Zero, all_of(is_rounding, finite(size))), (value, sp.true))
    )


def _any_entry(recipe: Recipe, name: sp.Symbol) -> tuple[sp.Expr, tuple[Range, ...]]:
    ranges = ranges_for(recipe, name)
    return entry(name, *indices_in(ranges)), ranges


def _bend(recipe: Recipe, part: Part, first: sp.Symbol, second: sp.Symbol) -> tuple[sp.Expr, sp.Expr, list[Range]]:
    """A block of the objective's curvature, the product of the two entries that it belongs to, and their ranges."""
    (row, rows), (column, columns) = _any_entry(recipe, first), _any_entry(recipe, second)
    ranges = [*rows, *columns]
    curvature = -gradient(gradient(part.objective, row), column)
    return fill(recipe, recipe.new("curvature"), curvature, ranges), row * column, ranges


def _solve(recipe: Recipe, block: ArrayBlock, unknowns: Sequence[sp.Symbol]) -> None:
    """The spreads do not move the peak, so they take any allowed values meanwhile."""
    part, slopes = block.part, recipe.apart()
    for name in (name for name in part.unknowns if name not in unknowns):
        ranges = ranges_for(recipe, name)
        value = delta(*indices_in(ranges[-2:])) if ranges else sp.Float(block.work.sample.arrays[name.name])
        fill(recipe, name, value, ranges)
    bends = [[_bend(recipe, part, first, second)[0] for second in unknowns] for first in unknowns]
    names = [recipe.new("slope") for _ in unknowns]
    for name, unknown in zip(names, unknowns, strict=True):
        variable, ranges = _any_entry(recipe, unknown)
        fill(slopes, name, gradient(part.objective, variable), ranges)

    def write(writer: Writer) -> None:
        with writer.defining("gradient", ["point"]):
            writer.unpack(unknowns)
            writer.run(slopes.steps)
            writer.add("return slopes", slopes=writer.packed(names))
        widths = [writer.count(*recipe.shapes.get(name, ())) for name in unknowns]
        blocks = [
            [call("as_rows", writer.names(base_of(bend)), width) for bend, width in zip(row, widths, strict=True)]
            for row in bends
        ]
        matrix = folded("above", [folded("beside", row) for row in blocks])
        writer.add("point = quadratic_peak(gradient, matrix)", matrix=matrix)
        writer.unpack(unknowns)

    recipe.steps.append(Routine(write))


def _require_a_spread(recipe: Recipe, part: Part, fitted: Sequence[sp.Symbol]) -> None:
    """A peak no wider than the rounding of the unknowns is a spread that has collapsed."""
    blocks = [_bend(recipe, part, first, second) for first in fitted for second in fitted]
    sharpness = sp.Add(*(over(Total, bend * product, *ranges) for bend, product, ranges in blocks))
    message = "no estimate: the data are fitted exactly, so the objective grows without bound"
    check(recipe, relation(sp.Le, sharpness, sp.Float(100 / LAST_DIGITS**2)), message)
