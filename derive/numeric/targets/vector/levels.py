"""The stage for parameters by group or by column: each level once, or by turns where they depend on each other."""

import ast
from functools import reduce

import sympy as sp

from derive.algebra.logs import logarithm
from derive.inference.vector.stages import ByLevel
from derive.model.vector.roles import bare
from derive.numeric.stable import stable
from derive.numeric.targets.tree import Sample, added, binary, call, node
from derive.numeric.targets.vector.cells import Cells
from derive.numeric.targets.vector.writer import Writer, words


def by_level(writer: Writer, stage: ByLevel) -> None:
    part = stage.part
    writer.section(f"Each value of {part.data} belongs to one cell of each parameter.")
    if part.rank == 2:
        writer.add(
            "width = columns(x); place = positions(n * width); row = quotient(place, width)", x=writer.name(part.data)
        )
    cells = Cells(writer, stage)
    if stage.alternate or stage.whole is not None:
        _start(cells)
    if stage.alternate:
        _by_turns(cells)
    else:
        _turn(cells)
    for level in part.levels:
        for name in level.unknowns if len(axes := cells.axes(level)) != 1 else ():
            writer.result(name, writer.name(name), [size for _, size in axes])


def _start(cells: Cells) -> None:
    """From the estimates for all the data as one cell, or else from any allowed values."""
    writer, stage = cells.writer, cells.stage
    if stage.whole is not None:
        writer.add("own = positions(length); found = value", length=cells.length, value=cells.solved(stage.whole))
    for level in stage.part.levels:
        for name in level.unknowns:
            start = writer.value("lookup(found, key)", key=words(name)) if stage.whole else float(stage.starts[name])
            writer.add("hat = zeros(size) + start", hat=writer.name(name), size=cells.size(level), start=start)
        cells.has_changed(level)


def _turn(cells: Cells) -> None:
    for level, derivation in zip(cells.stage.part.levels, cells.stage.derivations, strict=True):
        cells.estimate(level, derivation)


def _by_turns(cells: Cells) -> None:
    """A turn takes and gives one vector: all the unknowns, and then the objective."""
    writer = cells.writer
    sizes = {writer.name(name): cells.size(level) for level in cells.stage.part.levels for name in level.unknowns}

    def packed(height: ast.expr) -> ast.expr:
        return reduce(lambda rest, hat: call("joined", hat, rest), reversed(sizes), height)

    def unpack() -> None:
        start = None
        for hat, size in sizes.items():
            own = call("positions", size) if start is None else binary(start, ast.Add, call("positions", size))
            writer.add("hat = point[own]", hat=hat, own=own)
            start = size if start is None else binary(start, ast.Add, size)

    outer, writer.body = writer.body, []
    unpack()
    _turn(cells)
    writer.body.append(ast.Return(packed(_height(cells))))
    inner, writer.body = writer.body, outer
    writer.define("turn", ["point"], inner)
    writer.add("point = quietly(by_turns(turn, start))", start=packed(node(0)))
    unpack()


def _height(cells: Cells) -> ast.expr:
    writer, scalar = cells.writer, cells.stage.part.scalar
    logs = (logarithm(law.density, scalar.facts, scalar.sought) for law in (scalar.observations[0], *scalar.priors))
    each, *priors = (stable(bare(scalar.in_own_symbols(log))) for log in logs)
    writer.add("own = positions(length)", length=cells.length)
    bound = {}
    for name in sorted(map(str, each.free_symbols)):
        if name not in writer.model.inputs or writer.model.inputs[name].kind != "known" or name in cells.long:
            bound[name] = Sample(writer.names.fresh(f"all_{name}"))
            writer.add("every = value", every=bound[name], value=cells.argument(name, True))
    flattened = {symbol.name: call("flat", writer.formula(symbol)) for symbol in sp.Tuple(*priors).free_symbols}
    parts = [writer.formula_with(each, bound), *(writer.formula_with(prior, flattened) for prior in priors)]
    return added([call("sum_of", part) for part in parts])
