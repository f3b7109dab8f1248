"""The stages of a plan in the portable program."""

import ast
import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from typing import Any

import sympy as sp

from derive.algebra.nodes import (
    Area,
    Binder,
    Entry,
    Group,
    Largest,
    Median,
    Product,
    Reduction,
    Series,
    Smallest,
    Total,
)
from derive.algebra.terms import find, size
from derive.export.formulas import Formulas
from derive.export.integrals import Integrals, weight_on_integrals
from derive.export.names import Names
from derive.export.recipe import Recipe
from derive.export.tree import (
    BLANK,
    Sample,
    assign,
    binary,
    call,
    compare,
    do,
    fail_if,
    holds_sample,
    item,
    loop,
    negation,
    with_used,
)
from derive.numeric.plan import Formula, Guard, Reduce, Stage

ON_ARRAYS = {Total: "sum_of", Product: "product_of", Smallest: "min_of", Largest: "max_of", Median: "median_of"}
STARTS = {Product: 1, Smallest: math.inf, Largest: -math.inf}


def message_of(guard: Guard) -> str:
    return f"no estimate: {guard.message}" if guard.cause else guard.message


def index_in(expr: sp.Basic) -> sp.Symbol | None:
    return next((entry.indices[0] for entry in find(expr, Entry)), None)


class Walker:
    """Writes the body of one function. A language with `whole_arrays` needs no loops over the data."""

    def __init__(self, recipe: Recipe, names: Names, whole_arrays: bool) -> None:
        self.recipe, self.names, self.whole_arrays = recipe, names, whole_arrays
        self.extents = recipe.extents
        self.formula = self.formulas(self._leaf)
        self.definitions: dict[str, ast.stmt] = {}  # further routines that the body calls
        self.settings: dict[str, Any] = {}
        self.integrals = Integrals(names.reserved, recipe.source.order, self.definitions)
        self._shared: dict[sp.Basic, ast.expr] = {}
        self._counted = ""  # the variable that tells which observations a pass reads, if not all

    def formulas(self, leaf: Callable[[sp.Basic], ast.expr | None]) -> Formulas:
        return Formulas(leaf, self.recipe.source.order, self.extents)

    def symbol(self, name: sp.Symbol) -> ast.expr:
        """The bare name of an array stands for all its entries."""
        if name in self.extents:
            return call("real", self.names(name))
        return (Sample if name in self.recipe.shapes else ast.Name)(self.names(name))

    def _leaf(self, expr: sp.Basic) -> ast.expr | None:
        if isinstance(expr, Entry):
            array = self.names(expr.base)
            if not self.whole_arrays:
                return item(array, self.names(expr.indices[0]))
            return call("only", Sample(array), self._counted) if self._counted else Sample(array)
        if isinstance(expr, (Area, Series)) and expr not in self._shared:
            return self.integrals.call(expr, self.formula)
        return self.symbol(expr) if expr.is_Symbol else self._shared.get(expr)

    def stages(self, stages: Sequence[Stage]) -> Iterator[ast.stmt]:
        """All but a search. Checks on one sample that follow each other share a loop."""
        for index, run in groupby(
            stages, lambda stage: index_in(stage.condition) if isinstance(stage, Guard) else None
        ):
            body = [statement for stage in run for statement in self._stage(stage)]
            yield from body if index is None or self.whole_arrays else [self.over(index, body)]

    def over(self, index: sp.Symbol, body: list[ast.stmt]) -> ast.stmt:
        return loop(self.names(index), call("as_count", self.names(self.recipe.sizes[index])), body)

    def _stage(self, stage: Stage) -> Iterator[ast.stmt]:
        if isinstance(stage, Formula):
            yield assign(self.names(stage.name), self.formula(stage.value))
        elif isinstance(stage, Guard):
            holds = self.formula(stage.condition)
            is_many = self.whole_arrays and index_in(stage.condition) is not None
            yield fail_if(negation(call("all_of", holds) if is_many else holds), message_of(stage))
        elif isinstance(stage, Reduce):
            passes: dict[sp.Expr | None, Reduce] = {}
            for name, node in stage.results.items():
                weight = weight_on_integrals(node.body) if isinstance(node, Total) else None
                passes.setdefault(weight, Reduce(stage.index)).results[name] = node
            for weight, each in passes.items():
                yield from [BLANK, *self._reduce(each, weight)]

    def _reduce(self, stage: Reduce, weight: sp.Expr | None) -> Iterator[ast.stmt]:
        """Observations whose weight is 0 are passed over."""
        counts = None if weight is None else compare(self.formula(weight), ast.NotEq, 0)
        if counts and self.whole_arrays:
            self._counted = self.names.fresh("counted")
            yield assign(self._counted, counts)
        shared = list(self._share([node.body for node in stage.results.values()]))
        if self.whole_arrays:
            totals = {
                name: call(ON_ARRAYS[type(node)], self.formula(node.body)) for name, node in stage.results.items()
            }
            yield from with_used(shared, [assign(self.names(name), total) for name, total in totals.items()])
        else:
            before, during, after = zip(*(self._running(*pair) for pair in stage.results.items()), strict=True)
            turn = with_used(shared, during)
            yield from sum(before, [])
            yield self.over(stage.index, [ast.If(counts, turn, [])] if counts else turn)
            yield from sum(after, [])
        self._shared, self._counted = {}, ""

    def _running(self, symbol: sp.Symbol, node: Reduction) -> tuple[list[ast.stmt], ast.stmt, list[ast.stmt]]:
        """What a reduction does before its loop, in it and after it."""
        name, term, kind = self.names(symbol), self.formula(node.body), type(node)
        if kind is Total:
            sums = self.names(f"running_{name}")
            total = binary(item(sums, 0), ast.Add, item(sums, 1))
            return [assign(sums, call("zeros", 2))], do("add", sums, term), [assign(name, total)]
        if kind is Median:
            values, count = self.names(f"values_for_{name}"), self.names(node.size)
            before = [
                assign(values, call("allocate", count), "array"),
                fail_if(call("is_missing", values), "out of memory"),
            ]
            after = [assign(name, call("median", values, count)), do("release", values)]
            return before, assign(item(values, self.names(node.index)), term), after
        step = (
            binary(name, ast.Mult, term) if kind is Product else call("min" if kind is Smallest else "max", name, term)
        )
        return [assign(name, STARTS[kind])], assign(name, step), []

    def _share(self, summands: list[sp.Expr]) -> Iterator[ast.stmt]:
        """Parts of the summands that occur twice are worked out once."""
        uses: Counter[sp.Basic] = Counter()

        def visit(part: sp.Basic) -> None:
            if part not in uses and not isinstance(part, (Entry, Binder)):
                for argument in part.args:
                    visit(argument)
            uses[part] += 1

        for summand in summands:
            visit(summand)
        for part, count in uses.items():
            is_sizeable = size(part) > 1 and (
                isinstance(part, Group) or not (part.is_Mul or part.is_Pow) or size(part) > 3
            )
            if count > 1 and isinstance(part, sp.Expr) and is_sizeable and index_in(part) is not None:
                yield self.named(part, "part")

    def integrals_in(self, formulas: Sequence[sp.Expr]) -> Iterator[ast.stmt]:
        """Each is worked out once, for it costs hundreds of values of the density."""
        yield from (self.named(each, "mass") for each in find(sp.Tuple(*formulas), (Area, Series)))

    def named(self, part: sp.Expr, wish: str) -> ast.stmt:
        """Later formulas use the name in place of the part."""
        name, value = self.names.fresh(wish), self.formula(part)
        self._shared[part] = Sample(name) if holds_sample(value) else ast.Name(name)
        return assign(name, value)
