"""A plan as a NumPy function."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np
import sympy as sp

from derive.algebra.nodes import Area, Binder, Entry, Median, Reduction, Series, any_of, relation, symbols_in
from derive.algebra.terms import ZERO, factors, find, size, substitute
from derive.numeric.compiler import passes
from derive.numeric.compiler.expressions import Code, Printer, body, tuple_of
from derive.numeric.compiler.integrals import integrals
from derive.numeric.compiler.summands import JOINS, is_weight, reductions
from derive.numeric.plan import Formula, Guard, Plan, Reduce, Stage
from derive.numeric.stable import in_logs

INTEGRALS = (Area, Series)
POSITIONS = sp.Symbol("#positions")  # stands for the index itself, as in a trend b*i


def compiled(plan: Plan, hurried: bool = False) -> Callable[..., tuple]:
    """`run(*inputs, fail, solve)` gives the outputs in order. See `compiler.kernels` for the shapes.

    A guard that does not hold calls `fail(guard, holds)`, and a search calls `solve(stage, lower, upper, context)`.
    A `hurried` function may be off in the last bit of a summand, which a search does not notice.
    """
    writer = _Writer(hurried)
    lines = [line for stage in plan.stages for line in writer.stage(stage)]
    parameters = [*map(writer.name, plan.inputs), "fail=None", "solve=None"]
    return writer.function(parameters, writer.codes(plan.outputs.values()), lines)


class _Writer(Printer):
    """Writes one function."""

    def __init__(self, hurried: bool) -> None:
        super().__init__()
        self.hurried = hurried

    def multiplies(self, divisor: sp.Expr) -> bool:
        return self.hurried

    def codes(self, formulas: Iterable[sp.Basic]) -> list[Code]:
        formulas = list(formulas)
        self.share_integrals(formulas)
        return [self.code(formula) for formula in formulas]

    def stage(self, stage: Stage) -> list[str]:
        if isinstance(stage, Reduce):
            medians = [{name: node} for name, node in stage.results.items() if isinstance(node, Median)]
            others = {name: node for name, node in stage.results.items() if not isinstance(node, Median)}
            return [self._pass(results, stage.index) for results in (others, *medians) if results]
        if isinstance(stage, Formula):
            lines, [value] = body(self.codes([stage.value]))
            return [*lines, f"{self.name(stage.name)} = {value}"]
        if isinstance(stage, Guard):
            lines, [holds, true] = body(self.codes([stage.condition, sp.true]))
            return [*lines, f"if (holds := {holds}) is not {true}: fail({self.constant(stage)}, holds)"]
        lines, ends = body(self.codes([*stage.lower, *stage.upper]))
        lists = (ends[: len(stage.lower)], ends[len(stage.lower) :], map(self.name, stage.context))
        return [
            *lines,
            f"{self._names_of(stage.unknowns)} = solve({self.constant(stage)}, {', '.join(map(tuple_of, lists))})",
        ]

    def _names_of(self, symbols: Iterable[sp.Symbol]) -> str:
        return tuple_of(map(self.name, symbols))

    def _pass(self, results: dict[sp.Symbol, Reduction], index: sp.Symbol) -> str:
        placed = {entry: entry for entry in find(sp.Tuple(*results.values()), Entry)} | {index: Entry(POSITIONS, index)}
        nodes = [node.over(substitute(node.body, placed)) for node in results.values()]
        bodies = sp.Tuple(*(node.body for node in nodes))
        arrays = list(dict.fromkeys(entry.base for entry in find(bodies, Entry)))
        numbers = sorted(symbols_in(bodies) - {index, *arrays}, key=_name)
        inner = _Writer(self.hurried)
        inner.share_integrals(bodies)
        function = inner.function([inner.name(symbol) for symbol in (*arrays, *numbers)], reductions(inner, nodes))
        if isinstance(nodes[0], Median):
            run = passes.Middle(function).run
        else:
            run = passes.Pass(function, tuple(JOINS[type(node)] for node in nodes)).run
        positions = (
            f"{self.constant(np.arange)}(1, {body([self.code(nodes[0].size)])[1][0]} + 1)"
            if POSITIONS in arrays
            else ""
        )
        data = tuple_of(positions if array == POSITIONS else self.name(array) for array in arrays)
        return f"{self._names_of(results)} = {self.constant(run)}({data}, {self._names_of(numbers)})"

    def share_integrals(self, formulas: Sequence[sp.Basic]) -> None:
        """A tail and its derivatives are integrals over one range, so they are worked out on the same nodes."""
        ranges: dict[tuple, list[Binder]] = {}
        for node in find(sp.Tuple(*formulas), INTEGRALS):
            ranges.setdefault((type(node), *node.args[1:]), []).append(node)
        for (kind, point, *limits), nodes in ranges.items():
            nodes.sort(key=size)
            bodies, inputs = _integrands(nodes, point)
            operands = map(self.code, (_where_needed(nodes, formulas), *limits, *inputs))
            found = self.call(
                integrals, Code(self.constant(bodies)), Code(f"{len(nodes)}, {kind is Series}"), *operands
            )
            self.known |= {node: Code(f"{{}}[{place}]", (found,)) for place, node in enumerate(nodes)}


def _integrands(nodes: list[Binder], point: sp.Symbol) -> tuple[Callable[..., tuple], list[sp.Expr]]:
    """The function for `integrals`, and its inputs."""
    entries = {entry: entry.base for entry in find(sp.Tuple(*(node.body for node in nodes)), Entry)}
    pairs = [in_logs(substitute(node.body, entries)) for node in nodes]
    formulas = [
        *(rest * sp.exp(log, evaluate=False) for log, rest in pairs),
        pairs[0][0] + sp.log(sp.Abs(pairs[0][1], evaluate=False), evaluate=False),
    ]
    inputs = sorted(symbols_in(sp.Tuple(*formulas)) - {point}, key=_name)
    writer = _Writer(hurried=True)
    return writer.function([writer.name(symbol) for symbol in (point, *inputs)], writer.codes(formulas)), inputs


def _where_needed(nodes: list[Binder], summands: Sequence[sp.Basic]) -> sp.Basic:
    """Only where its weight is not 0: an observed lifetime needs no tail."""
    using = (each for each in summands if not set(nodes).isdisjoint(find(each, INTEGRALS)))
    weights = dict.fromkeys(sp.Mul(*filter(is_weight, factors(each))) for each in using)
    return sp.true if 1 in weights else any_of(*(relation(sp.Ne, weight, ZERO) for weight in weights))


def _name(symbol: sp.Symbol) -> str:
    return symbol.name
