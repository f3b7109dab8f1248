"""The steps on arrays in the portable program. Arrays are flat, with the last axis running fastest."""

import ast
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import sympy as sp

from derive.algebra.indexed.nodes import Range
from derive.algebra.nodes import Entry, symbols_in
from derive.algebra.terms import find
from derive.export.entries import indices_in, refuse
from derive.export.recipe import EMPTY_GROUP, Check, Estimate, Fill, SamePlace
from derive.export.tree import (
    Run,
    Sample,
    assign,
    binary,
    call,
    comment,
    compare,
    fail_if,
    holds_sample,
    item,
    loop,
    negation,
    node,
    with_used,
)
from derive.numeric.inputs import listed

if TYPE_CHECKING:
    from derive.export.writer import Writer


class Grid:
    """All values of some indices: nested loops or, with whole arrays, one long vector for each index."""

    def __init__(self, writer: "Writer", loops: Sequence[Range]) -> None:
        self.writer, self.indices, self.sizes = writer, indices_in(loops), [size for _, size in loops]
        self.formula, self.length = writer.formulas(self._leaf), writer.count(*self.sizes)

    def _leaf(self, expr: sp.Basic) -> ast.expr | None:
        if isinstance(expr, SamePlace):
            left, right = (call("real", self._position(side)) for side in expr.args)
            return compare(left, ast.Eq, right)
        if expr in self.indices:
            raise refuse("an index that stands as a number")
        if isinstance(expr, Entry):
            return self._entry(self.writer.names(expr.base), expr)
        return self.writer.symbol(expr) if expr.is_Symbol else None

    def _entry(self, array: str, expr: Entry) -> ast.expr:
        is_all = self.writer.whole_arrays and expr.indices == self.indices
        values = Sample(array) if is_all else node(array)
        if len(expr.indices) > 1 and expr.base in self.writer.recipe.inputs:
            values = call("flat", values)
        return values if is_all else item(values, self.place(expr.indices, self.writer.recipe.shapes[expr.base]))

    def _position(self, index: sp.Expr) -> ast.expr:
        writer = self.writer
        if isinstance(index, Entry):
            code = self._entry(writer.codes(index.base), index)
            return code if writer.whole_arrays else call("whole", code)
        return Sample(writer.names(index)) if writer.whole_arrays else node(writer.names(index))

    def place(self, places: Sequence[sp.Expr], sizes: Sequence[sp.Expr]) -> ast.expr:
        """In the flat array whose axes have these sizes."""
        flat = self._position(places[0])
        for place, size in zip(places[1:], sizes[1:], strict=True):
            flat = binary(binary(flat, ast.Mult, self.writer.count(size)), ast.Add, self._position(place))
        return flat

    def vector(self, formula: sp.Basic) -> ast.expr:
        """With whole arrays: a value for each point of the grid, even if the formula is the same in all."""
        value = self.formula(formula)
        return value if holds_sample(value) else binary(call("zeros", self.length), ast.Add, value)

    def around(self, body: list[ast.stmt]) -> list[ast.stmt]:
        names, count, sizes = self.writer.names, self.writer.count, self.sizes
        if not self.writer.whole_arrays:
            for index, size in zip(self.indices[::-1], sizes[::-1], strict=True):
                body = [loop(names(index), count(size), body)]
            return body
        vectors = [
            assign(names(index), call("running", count(*sizes[:at]), count(sizes[at]), count(*sizes[at + 1 :])))
            for at, index in enumerate(self.indices)
        ]
        return with_used(vectors, body)


def filled(writer: "Writer", step: Fill) -> list[ast.stmt]:
    grid, name, shape = Grid(writer, step.loops), writer.names(step.name), writer.recipe.shapes.get(step.name, ())
    if not step.loops:
        value = grid.formula(step.value)
        return [assign(name, call("number", value) if isinstance(value, ast.Constant) else value)]
    if not writer.whole_arrays:
        target = item(name, grid.place(step.places, shape)) if shape else node(name)
        start = _storage(name, writer.count(*shape)) if shape else assign(name, 0)
        return [start, *grid.around([ast.AugAssign(target, ast.Add(), grid.formula(step.value))])]  # type: ignore[arg-type]
    values = grid.vector(step.value)
    if not shape:
        values = call("sum_of", values)
    elif step.places != grid.indices:
        values = call("sums_at", grid.place(step.places, shape), values, writer.count(*shape))
    return grid.around([assign(name, values)])


def _storage(name: str, count: ast.expr) -> ast.stmt:
    return assign(name, call("storage", count), "array")


def checked(writer: "Writer", step: Check) -> list[ast.stmt]:
    grid = Grid(writer, step.loops)
    body = grid.around([fail_if(negation(call("all_of", grid.formula(step.condition))), step.message)])
    return writer.if_given(symbols_in(step.condition), body)


def estimated(writer: "Writer", step: Estimate, on: str = "") -> Iterator[ast.stmt]:
    """Each input that varies is laid out with a value for each row. A number is read at the first row of a cell."""
    names, part = writer.names, step.part
    yield comment(f"{listed(step.results)}: from {'each cell' if step.cell else 'all the rows'}.")
    grids = {index: Grid(writer, rows) for index, rows in step.rows.items()}
    varying = {name: grids[index] for index, arrays in part.samples.items() for name in arrays}
    varying |= {name: next(iter(grids.values())) for name in part.numbers if find(step.inputs[name], Entry)}
    arguments = {name: Grid(writer, ()).formula(step.inputs[name]) for name in part.inputs if name not in varying}
    columns = {name: names.fresh(f"each_{name}") for name in varying}
    if step.cell:
        yield from _on_each_cell(writer, step, columns, arguments)
        return
    for name, grid in varying.items():
        value = step.inputs[name]
        if isinstance(value, Entry) and value.indices == grid.indices and len(grid.indices) == 1:
            column = node(names(value.base))
        else:
            yield from _laid_out(grid, columns[name], value, grid.place(grid.indices, grid.sizes))
            column = node(columns[name])
        column = item(column, names(on)) if on else column
        arguments[name] = item(column, 0) if name in part.numbers else column
    arguments |= {part.sizes[index]: grid.length for index, grid in grids.items()}
    yield Run(part, arguments, {key: names(name) for key, name in step.results.items()})


def _laid_out(grid: Grid, name: str, value: sp.Expr, place: ast.expr) -> list[ast.stmt]:
    if grid.writer.whole_arrays:
        return grid.around([assign(name, grid.vector(value))])
    return [_storage(name, grid.length), *grid.around([assign(item(name, place), grid.formula(value))])]


def _on_each_cell(
    writer: "Writer", step: Estimate, columns: dict[sp.Symbol, str], arguments: dict[sp.Symbol, ast.expr]
) -> Iterator[ast.stmt]:
    """With whole arrays, a cell is a list of rows. With loops, the rows are sorted so that it is a stretch of them."""
    [(index, rows)] = step.rows.items()
    names, grid, shape = writer.names, Grid(writer, rows), writer.recipe.shapes[next(iter(step.results.values()))]
    count, places, groups = writer.count(*shape), names.fresh("places"), names.fresh("groups")
    parts = {"code": grid.place(step.cell, shape), "length": grid.length, "count": count}
    parts |= {"places": node(places), "groups": node(groups)}
    place = writer.value("whole(places[i])", i=grid.indices[0], **parts)
    if writer.whole_arrays:
        yield from grid.around(writer.piece("groups = members(code, count)", **parts))
        opening = writer.piece("own = member(groups, cell); length = size(own)", groups=groups)
        as_data, as_number = "x[own]", "x[own[0]]"
    else:
        yield from [_storage(places, grid.length), _storage(groups, binary(count, ast.Add, 1))]
        yield from grid.around(writer.piece("places[i] = code", i=grid.indices[0], **parts))
        yield from writer.piece("arrange(places, length, groups, count)", **parts)
        first, end = (writer.value(f"whole(groups[{at}])", **parts) for at in ("cell", "cell + 1"))
        opening = [assign(names("first"), first, "int")]
        opening.append(assign(names("length"), binary(end, ast.Sub, names("first")), "int"))
        as_data, as_number = "stretch(x, first, length)", "x[first]"
    for name, column in columns.items():
        yield from _laid_out(grid, column, step.inputs[name], place)
        arguments[name] = writer.value(as_number if name in step.part.numbers else as_data, x=column)
    arguments[step.part.sizes[index]] = node(names("length"))
    yield from (_storage(names(name), count) for name in step.results.values())
    run = Run(step.part, arguments, {key: item(names(name), names("cell")) for key, name in step.results.items()})
    yield loop(names("cell"), count, [*opening, fail_if(writer.value("length == 0"), EMPTY_GROUP), run])
