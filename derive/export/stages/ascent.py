"""Block coordinate ascent, for levels that depend on each other. A point is all the unknowns, then the objective."""

import sympy as sp

from derive.algebra.indexed.nodes import over
from derive.algebra.nodes import Total
from derive.export.entries import fill, ranges_for, refuse
from derive.export.grids import Grid
from derive.export.recipe import Estimate, Recipe, Routine
from derive.export.stages.levels import Levels
from derive.export.writer import Writer
from derive.inference.blocks.block import Part
from derive.inference.stages import ByLevel, Level
from derive.numeric.stable import stable


def block_ascent(recipe: Recipe, part: Part, stage: ByLevel) -> None:
    _refuse_hidden_peaks(stage)
    levels, start, objective = Levels(recipe, part, stage), recipe.apart(), recipe.apart()
    starts = levels.starts(start, [name for level in stage.levels for name in level.unknowns])
    for name, value in starts.items():
        fill(start, name, value, ranges_for(recipe, name))
    sweep = [levels.estimate(level, {}) for level in stage.levels]
    logs = sp.Add(*(over(Total, stable(each.log_density), *each.ranges) for each in part.factors))
    unknowns, value = list(starts), fill(objective, recipe.new("value"), logs)

    def write(writer: Writer) -> None:
        with writer.defining("start", ["own"]):
            writer.run(start.steps, on="own")
            writer.add("return joined(point, 0)", point=writer.packed(unknowns))
        with writer.defining("update", ["point"]):
            writer.unpack(unknowns)
            writer.run([*sweep, *objective.steps])
            writer.add("return joined(point, value)", point=writer.packed(unknowns), value=value)
        first = Grid(writer, levels.rows)
        sizes = recipe.shapes[unknowns[0]]
        writer.body += first.around(writer.piece("cells = code", code=first.place(sweep[0].cell, sizes)))
        writer.add("point = quietly(block_ascent(update, start, cells, size))", size=writer.count(*sizes))
        if _may_collapse(stage.levels[0]):
            with writer.defining("objective", ["point"]):
                writer.unpack(unknowns)
                writer.run(objective.steps)
                writer.add("return value", value=value)
            _require_a_bound(writer, unknowns, sweep[1:])
        writer.unpack(unknowns)

    recipe.steps.append(Routine(write, tuple(sweep)))


def _require_a_bound(writer: Writer, unknowns: list[sp.Symbol], shared: list[Estimate]) -> None:
    """The levels after the first have one cell each. They are fitted to one group at a time."""
    with writer.defining("fitted_alone", ["own"]):
        writer.unpack(unknowns)
        writer.run(shared, on="own")
        writer.add("return joined(point, 0)", point=writer.packed(unknowns))
    writer.add(
        "quietly(require_bound(update, objective, fitted_alone, cells, size, count))",
        size=writer.count(*writer.recipe.shapes[unknowns[0]]),
        count=sum(len(step.results) for step in shared),
    )


def _may_collapse(level: Level) -> bool:
    """Whether a level may give each cell a spread, which is 0 where the other levels fit that cell exactly."""
    cell = level.cell
    if not (level.by or level.per_column) or cell.model.observations[0].discrete:
        return False
    if cell.kind != "closed":
        return any(map(cell.model.facts.positive, cell.model.sought))
    return any(need.failure == "unbounded" for need in cell.solution.needs)


def _refuse_hidden_peaks(stage: ByLevel) -> None:
    """The export tries the fits to single cells of the first level only, and needs them to be exact."""
    split = [level for level in stage.levels if level.by or level.per_column]
    is_simple = all(level.cell.kind == "closed" for level in stage.levels) and not stage.scalar.priors
    if any(map(_may_collapse, split)) and not (is_simple and len(split) == 1):
        raise refuse("groups that share an unknown, and whose spreads could collapse unseen")
    if any(search and not search.single_peak for search in (level.cell.solution.search for level in split)):
        raise refuse("groups that share an unknown, and may each have several peaks")
