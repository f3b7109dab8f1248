"""The stage for parameters by group or by column: each level once, or in sweeps where they depend on each other."""

import ast
from functools import reduce
from typing import Any

import sympy as sp

from derive.algebra.indexed.nodes import unindexed
from derive.algebra.logs import logarithm
from derive.export.tree import Sample, added, call, node
from derive.export.vector.cells import Cells
from derive.export.vector.writer import Writer, refuse, words
from derive.inference.stages import ByLevel, Level
from derive.numeric.stable import stable


def by_level(writer: Writer, stage: ByLevel) -> None:
    writer.section(f"Each value of {stage.data} belongs to one cell of each parameter.")
    if stage.rank == 2:
        writer.add(
            "width = columns(x); place = positions(n * width); row = quotient(place, width)", x=writer.name(stage.data)
        )
    cells = Cells(writer, stage)
    if stage.alternate:
        _refuse_hidden_peaks(stage)
        _block_ascent(cells)
    else:
        if stage.whole is not None:
            writer.add("own = positions(length)", length=cells.length)
            _start(cells)
        _sweep(cells)
    for level in stage.levels:
        for name in level.unknowns if len(axes := cells.axes(level)) != 1 else ():
            writer.result(name, writer.name(name), [size for _, size in axes])


def _may_collapse(level: Level, derivation: Any) -> bool:
    """Whether a level may give each cell a spread, which is 0 where the other levels fit that cell exactly."""
    if not (level.by or level.per_column) or derivation.model.observations[0].discrete:
        return False
    if derivation.kind != "closed":
        return any(map(derivation.model.facts.positive, derivation.model.sought))
    return any(need.failure == "unbounded" for need in derivation.solution.needs)


def _refuse_hidden_peaks(stage: ByLevel) -> None:
    """The export tries the fits to single cells of the first level only, and needs them to be exact."""
    first, *later = zip(stage.levels, [each.cell for each in stage.levels], strict=True)
    is_simple = all(d.kind == "closed" for d in [each.cell for each in stage.levels]) and not stage.scalar.priors
    is_simple = is_simple and not any(level.by or level.per_column for level, _ in later)
    if any(_may_collapse(*pair) for pair in (first, *later)) and not is_simple:
        raise refuse("groups that share an unknown, and whose spreads could collapse unseen")
    searches = (d.solution.search for level, d in (first, *later) if level.by or level.per_column)
    if any(search and not search.single_peak for search in searches):
        raise refuse("groups that share an unknown, and may each have several peaks")


def _start(cells: Cells) -> None:
    """From the estimates for the observations at the places `own` as one cell, or else from any allowed values."""
    writer, stage = cells.writer, cells.stage
    if stage.whole is not None:
        writer.add("found = value", value=cells.solved(stage.whole))
    for level in stage.levels:
        for name in level.unknowns:
            start = writer.value("lookup(found, key)", key=words(name)) if stage.whole else float(stage.starts[name])
            writer.add("hat = zeros(size) + start", hat=writer.name(name), size=cells.size(level), start=start)
        cells.has_changed(level)


def _sweep(cells: Cells) -> None:
    for level, derivation in zip(cells.stage.levels, [each.cell for each in cells.stage.levels], strict=True):
        cells.estimate(level, derivation)


def _block_ascent(cells: Cells) -> None:
    """A start and an update give one vector: all the unknowns, and then the objective."""
    writer, levels, laid_out = cells.writer, cells.stage.levels, dict(cells.long)
    sizes = {writer.name(name): cells.size(level) for level in levels for name in level.unknowns}

    def give(objective: ast.expr) -> None:
        writer.body.append(ast.Return(reduce(lambda rest, hat: call("joined", hat, rest), reversed(sizes), objective)))
        cells.long = dict(laid_out)  # what the function laid out is not known outside it

    def unpack() -> None:
        for at, (hat, size) in enumerate(sizes.items()):
            own = added([*[*sizes.values()][:at], call("positions", size)])
            writer.add("hat = point[own]", hat=hat, own=own)

    with writer.defining("start", ["own"]):
        _start(cells)
        give(node(0))
    with writer.defining("update", ["point"]):
        unpack()
        _sweep(cells)
        give(_objective(cells))
    code, size = writer.cell(cells.axes(levels[0]), cells.length)
    writer.add("point = quietly(block_ascent(update, start, code, size))", code=code, size=size)
    if _may_collapse(levels[0], cells.stage.levels[0].cell):
        with writer.defining("objective", ["point"]):
            unpack()
            for level in levels:
                cells.has_changed(level)
            writer.body.append(ast.Return(_objective(cells)))
            cells.long = dict(laid_out)
        with writer.defining("fitted_alone", ["own"]):
            unpack()
            _fit_shared(cells)
            give(node(0))
        count = sum(len(level.unknowns) for level in levels[1:])
        writer.add(
            "quietly(require_bound(update, objective, fitted_alone, code, size, count))",
            code=code,
            size=size,
            count=count,
        )
    unpack()


def _fit_shared(cells: Cells) -> None:
    """The levels after the first, which have one cell each, from the observations at the places `own`."""
    writer = cells.writer
    for level, derivation in [*zip(cells.stage.levels, [each.cell for each in cells.stage.levels], strict=True)][1:]:
        writer.add("found = value", value=cells.solved(derivation))
        for name in level.unknowns:
            writer.add("hat = lookup(found, key)", hat=writer.name(name), key=words(name))
        cells.has_changed(level)


def _objective(cells: Cells) -> ast.expr:
    writer, scalar = cells.writer, cells.stage.scalar
    logs = (logarithm(law.density, scalar.facts, scalar.sought) for law in (scalar.observations[0], *scalar.priors))
    each, *priors = (stable(unindexed(scalar.in_own_symbols(log))) for log in logs)
    writer.add("own = positions(length)", length=cells.length)
    bound = {}
    for name in sorted(map(str, each.free_symbols)):
        if name not in writer.model.inputs or writer.model.inputs[name].kind != "known" or name in cells.long:
            bound[name] = Sample(writer.names.fresh(f"all_{name}"))
            writer.add("every = value", every=bound[name], value=cells.argument(name, True))
    flattened = {symbol.name: call("flat", writer.formula(symbol)) for symbol in sp.Tuple(*priors).free_symbols}
    parts = [writer.formula_with(each, bound), *(writer.formula_with(prior, flattened) for prior in priors)]
    return added([call("sum_of", part) for part in parts])
