"""A plan as the source of a NumPy function. Only generated names and numbers are written into it."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import sympy as sp

from derive.algebra.functions import FUNCTIONS
from derive.algebra.nodes import All, Area, Either, Entry, Group, Series, symbols_in
from derive.algebra.terms import factors, is_negated, walk
from derive.numeric import runtime
from derive.numeric.plan import Formula, Guard, Iterate, Plan, Reduce
from derive.numeric.stable import Log1p

OPERATORS = {sp.Lt: "<", sp.Le: "<=", sp.Gt: ">", sp.Ge: ">=", All: "&", Either: "|", sp.Add: "+"}


def compiled(plan: Plan) -> Any:
    """`run(*inputs, fail, solve)` gives the outputs in order. See `runtime` for the shapes."""
    writer = _Writer()
    writer.function("run", [*map(writer.name, plan.inputs), "fail", "solve"], plan)
    exec("\n".join(writer.lines), writer.namespace)
    return writer.namespace["run"]


class _Writer:
    def __init__(self) -> None:
        self.lines: list[str] = []
        self.names: dict[sp.Basic, str] = {}
        self.namespace: dict[str, Any] = {"np": np, "runtime": runtime}
        self.shared: dict[sp.Basic, str] = {}

    def name(self, symbol: sp.Basic) -> str:
        return self.names.setdefault(symbol, f"v{len(self.names)}")

    def constant(self, value: object) -> str:
        self.namespace[name := f"c{len(self.namespace)}"] = value
        return name

    def function(self, name: str, parameters: Sequence[str], plan: Plan) -> str:
        body = [line for stage in plan.stages for line in self.stage(stage)]
        body += self.assignments(
            [sp.Symbol(f"#out{at}") for at in range(len(plan.outputs))], list(plan.outputs.values())
        )
        self.define(name, parameters, body, [self.name(sp.Symbol(f"#out{at}")) for at in range(len(plan.outputs))])
        return name

    def define(self, name: str, parameters: Sequence[str], body: list[str], results: Sequence[str]) -> None:
        self.lines += [
            f"def {name}({', '.join(parameters)}):",
            *(f"    {line}" for line in body),
            f"    return {_tuple(results)}",
        ]

    def stage(self, stage: Formula | Reduce | Guard | Iterate) -> Iterator[str]:
        if isinstance(stage, Formula):
            yield f"{self.name(stage.name)} = {self.code(stage.value)}"
        elif isinstance(stage, Guard):
            yield f"if (holds := {self.code(stage.condition)}) is not np.True_: fail({self.constant(stage)}, holds)"
        elif isinstance(stage, Reduce):
            yield self.reduce(stage)
        else:
            yield self.iterate(stage)

    def reduce(self, stage: Reduce) -> str:
        nodes = list(stage.results.values())
        bodies = sp.Tuple(*(node.body for node in nodes))
        arrays = list(dict.fromkeys(node.base for node in walk(bodies) if isinstance(node, Entry)))
        numbers = sorted(symbols_in(bodies) - {stage.index, *arrays}, key=str)
        parameters = [self.name(symbol) for symbol in (*arrays, *numbers)]
        summands = [sp.Symbol(f"#summand{at}") for at in range(len(nodes))]
        name = self.constant(None)
        self.define(name, parameters, self.assignments(summands, list(bodies)), [*map(self.name, summands)])
        kinds = self.constant(tuple(type(node) for node in nodes))
        arguments = _tuple(parameters[: len(arrays)]), _tuple(parameters[len(arrays) :])
        return f"{_tuple([*map(self.name, stage.results)])} = runtime.reduce({name}, {kinds}, {', '.join(arguments)})"

    def iterate(self, stage: Iterate) -> str:
        inner = [
            plan and self.function(self.constant(None), [*map(self.name, plan.inputs)], plan)
            for plan in (stage.value, stage.derivatives, stage.kinks)
        ]
        lists = (_tuple([*map(self.code, items)]) for items in (stage.lower, stage.upper, stage.context))
        return f"{_tuple([*map(self.name, stage.unknowns)])} = solve({self.constant(stage)}, {', '.join(map(str, inner))}, {', '.join(lists)})"

    def assignments(self, names: list[sp.Symbol], values: list[sp.Expr]) -> list[str]:
        """Parts that occur twice are worked out once."""
        seen: set[sp.Basic] = set()
        repeated: dict[sp.Basic, None] = {}

        def visit(node: sp.Basic) -> None:
            if node in seen:
                repeated[node] = None
            elif node.args and not isinstance(node, (Entry, Area, Series)):
                for arg in node.args:
                    visit(arg)
                if isinstance(node, sp.Expr):
                    seen.add(node)
                    order.append(node)

        order: list[sp.Basic] = []
        for value in values:
            visit(value)
        lines = []
        for node in (node for node in order if node in repeated):
            lines.append(f"t{len(lines)} = {self.code(node)}")
            self.shared[node] = f"t{len(lines) - 1}"
        lines += [f"{self.name(name)} = {self.code(value)}" for name, value in zip(names, values, strict=True)]
        self.shared = {}
        return lines

    def code(self, expr: sp.Basic) -> str:
        if expr in self.shared:
            return self.shared[expr]
        if expr.is_Symbol or isinstance(expr, Entry):
            return self.name(expr.base if isinstance(expr, Entry) else expr)
        if not expr.args:
            return self.constant(
                np.bool_(bool(expr))
                if expr in (sp.true, sp.false)
                else np.float64(expr if expr.is_extended_real else "nan")
            )
        kind = type(expr)
        if kind is sp.Add:
            first, *others = sorted(expr.args, key=is_negated)
            return f"({self.code(first)}{''.join(self.signed(term) for term in others)})"
        if kind in OPERATORS:
            return f"({f' {OPERATORS[kind]} '.join(map(self.code, expr.args))})"
        if kind in (sp.Mul, sp.Pow):
            return self.product(expr)
        if kind is Group:
            return self.code(expr.args[0])
        if kind is sp.Piecewise:
            code = "np.nan"
            for value, condition in (pair.args for pair in reversed(expr.args)):
                code = (
                    self.code(value)
                    if condition == sp.true
                    else f"np.where({self.code(condition)}, {self.code(value)}, {code})[()]"
                )
            return code
        if kind in (Area, Series):
            outer = _tuple([self.name(symbol) for symbol in sorted(symbols_in(expr) - _indices(expr), key=str)])
            ends = ", ".join(map(self.code, expr.args[2:]))
            return f"runtime.integrate(lambda {self.name(expr.index)}: {self.code(expr.body)}, {ends}, {outer}, {kind is Series})"
        return f"{self.constant(FUNCTIONS[kind])}({', '.join(map(self.code, expr.args))})"

    def signed(self, term: sp.Expr) -> str:
        return f" - {self.code(-term)}" if is_negated(term) and term not in self.shared else f" + {self.code(term)}"

    def product(self, expr: sp.Expr) -> str:
        """Numbers are multiplied together before they meet the data."""
        parts = sorted(factors(expr), key=lambda part: any(isinstance(node, Entry) for node in walk(part)))
        logs = [part for part in parts if isinstance(part, (sp.log, Log1p))]
        if logs and len(parts) > 1 and not all(part.is_number or part is logs[-1] for part in parts):
            return f"runtime.weighted({self.code(expr / logs[-1])}, {self.code(logs[-1])})"
        if expr.is_Pow:
            return self.power(*expr.args)
        return f"({' * '.join(map(self.code, parts))})"

    def power(self, base: sp.Expr, exponent: sp.Expr) -> str:
        if exponent.is_Number and exponent < 0:
            return f"(1.0 / {self.code(base**-exponent)})"
        if exponent == sp.S.Half:
            return f"np.sqrt({self.code(base)})"
        if exponent.is_Rational and exponent.q <= 2 and 2 < exponent <= 6 or exponent == sp.Rational(3, 2):
            return f"({self.code(base)} * {self.code(base ** (exponent - 1))})"
        return f"({self.code(base)} ** {2 if exponent == 2 else self.code(exponent)})"


def _indices(expr: sp.Expr) -> set[sp.Symbol]:
    return {index for node in walk(expr) if isinstance(node, Entry) for index in node.indices}


def _tuple(items: Sequence[str]) -> str:
    return f"({''.join(f'{item}, ' for item in items)})"
