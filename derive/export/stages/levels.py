"""Parameters by group or by column: each level's scalar estimator, on each of its cells."""

from collections.abc import Collection

import sympy as sp

from derive.algebra.indexed.nodes import entry
from derive.algebra.nodes import Entry, symbols_in
from derive.export.entries import indices_in
from derive.export.plans import part_for
from derive.export.recipe import Estimate, Recipe
from derive.inference.blocks.block import Part
from derive.inference.blocks.scalar import ScalarBlock
from derive.inference.stages import ByLevel, Indexed, Level


class Levels:
    def __init__(self, recipe: Recipe, part: Part, stage: ByLevel) -> None:
        self.stage, self.rows = stage, part.observations[0].ranges
        self.indices = indices_in(self.rows)
        # What each name of a cell's model stands for at one observation.
        self.values = {x: entry(x, *self.indices[: len(recipe.shapes.get(x, ()))]) for x in recipe.inputs}
        self.values |= {
            sp.Symbol(each.name): entry(sp.Symbol(each.name), *self.cell(each)) for each in stage.parameters
        }

    def cell(self, level: Indexed | Level) -> tuple[sp.Expr, ...]:
        columns = [self.indices[1]] if level.per_column else []
        return (*(Entry(sp.Symbol(labels), self.indices[0]) for labels in level.by), *columns)

    def estimate(self, level: Level, starts: dict[sp.Symbol, sp.Expr]) -> Estimate:
        """`starts` stand for the unknowns that have no value yet."""
        results = {name: sp.Symbol(name) for name in level.unknowns}
        return self._run(level.cell, self.values | starts, self.cell(level), results)

    def starts(self, recipe: Recipe, names: Collection[str]) -> dict[sp.Symbol, sp.Expr]:
        """Allowed values of these unknowns: if need be, the estimates from all the observations as one cell."""
        if self.stage.whole is None or not names:
            return {sp.Symbol(name): sp.Float(self.stage.starts[name]) for name in names}
        results = {name: recipe.new(f"{name}_pooled") for name in names}
        recipe.steps.append(self._run(self.stage.whole, self.values, (), results))
        return {sp.Symbol(name): value for name, value in results.items()}

    def _run(
        self,
        block: ScalarBlock,
        values: dict[sp.Symbol, sp.Expr],
        cell: tuple[sp.Expr, ...],
        results: dict[str, sp.Symbol],
    ) -> Estimate:
        part = part_for(block)
        inputs = {name: values[name] for name in part.inputs}
        return Estimate(part, inputs, dict.fromkeys(part.samples, self.rows), cell, results)


def by_level(recipe: Recipe, part: Part, stage: ByLevel) -> None:
    """No level's estimate depends on the unknowns of a later one, so any allowed values of those will do."""
    levels = Levels(recipe, part, stage)
    taken = [symbols_in(sp.Tuple(*each.cell.model.known, *each.cell.model.data)) for each in stage.levels]
    early = [
        name
        for at, level in enumerate(stage.levels)
        for name in level.unknowns
        if any(sp.Symbol(name) in names for names in taken[:at])
    ]
    starts = levels.starts(recipe, early)
    for level in stage.levels:
        starts = {name: value for name, value in starts.items() if name.name not in level.unknowns}
        recipe.steps.append(levels.estimate(level, starts))
