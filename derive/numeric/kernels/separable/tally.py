"""The statistics of every column of every group at once, which the scalar estimator takes in place of the data."""

from collections.abc import Callable
from typing import Any

import sympy as sp

from derive.algebra.nodes import Entry, Reduction, Total, symbols_in
from derive.algebra.terms import find, substitute
from derive.errors import DataError
from derive.inference.blocks.scalar import ScalarBlock
from derive.numeric.compiler.entrywise import Program
from derive.numeric.compiler.kernels import everywhere
from derive.numeric.inputs import is_sparse
from derive.numeric.kernels.kernel import Arrays
from derive.numeric.kernels.separable.sparse import sparse_sums
from derive.numeric.kernels.sums import group_sums
from derive.numeric.rounding import noise

CLEAR = 1e12  # times its rounding; a smaller sum of squares may have lost digits


def _nothing(block: Any) -> None:
    pass


class Tally:
    def __init__(self, cell: ScalarBlock) -> None:
        [size], self.variable = cell.model.sizes.values(), cell.model.data[0]
        self.name, self.size = self.variable.base.name, size.name
        self.outputs = [*cell.statistics, size.name]
        statistics = {sp.Symbol(name): value for name, value in cell.statistics.items()}
        self.definitions = {**cell.solution.definitions, **statistics}
        self.steps: dict[str, tuple[Program, bool]] = {}  # a formula, and whether it is summed over the rows
        self.noises: dict[str, Program] = {}
        self.sums_the_values = False  # then a value that is not finite shows in a statistic
        self.is_possible = cell.kind == "closed" and bool(statistics) and all(map(self._plan, statistics))

    def _plan(self, expr: sp.Basic) -> bool:
        """Add the steps that come before this formula. False if it needs more than sums of the one variable."""
        for symbol in symbols_in(expr):
            if symbol.name in (self.name, self.size, *self.steps):
                continue
            if symbol not in self.definitions or not self._plan(formula := self.definitions[symbol]):
                return False
            sums = {node: sp.Symbol(f"#{symbol}{at}") for at, node in enumerate(find(formula, Reduction))}
            if not all(self._plan_sum(node, total.name) for node, total in sums.items()):
                return False
            self.steps[symbol.name] = Program([substitute(formula, sums)]), False
        return True

    def _plan_sum(self, node: Reduction, name: str) -> bool:
        if not isinstance(node, Total) or find(node.body, Reduction) or find(node.body, Entry) != [self.variable]:
            return False
        self.steps[name] = Program([substitute(node.body, {self.variable: self.variable.base})]), True
        self.sums_the_values |= node.body == self.variable
        if (rounding := noise(node, {}, has_data=True)) != 0:
            self.noises[name] = Program([sp.oo if find(rounding, Reduction) else rounding])
        return True

    def __call__(self, x: Any, cells: Any, sizes: Any, check: Callable[[Any], None] = _nothing) -> Arrays:
        """`check` sees each block of a dense table while it is in the cache."""
        values = {self.size: (1.0 * sizes).repeat(x.shape[1])}
        for name, (program, is_summed) in self.steps.items():
            if not is_summed:
                [values[name]] = program(values)
            elif is_sparse(x):
                values[name] = sparse_sums(program, self.name, values, x, cells, values[self.size])
            else:
                values[name], check = self._dense_sums(program, values, x, cells, check), _nothing
        if not is_sparse(x) and not all(
            everywhere(values[k] > CLEAR * each(values)[0]) for k, each in self.noises.items()
        ):
            raise DataError("the spread is too close to rounding to be judged from sums")
        return {name: values[name] for name in self.outputs}

    def _dense_sums(self, program: Program, values: Arrays, x: Any, cells: Any, check: Callable[[Any], None]) -> Any:
        width = x.shape[1]
        tables = {name: values[name].reshape(-1, width) for name in program.names if name != self.name}

        def summand(block: Any, owners: Any) -> Any:
            check(block)
            return program({name: table.take(owners, 0) for name, table in tables.items()} | {self.name: block})[0]

        return group_sums(x, cells, len(values[self.size]) // width, summand).ravel()
