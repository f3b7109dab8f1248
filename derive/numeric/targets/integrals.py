"""Integrals and infinite sums, which a censored or truncated law needs where its tail has no formula."""

import ast
import math
from collections.abc import Callable

import sympy as sp

from derive.algebra.nodes import Binder, Entry, Series, symbols_in
from derive.algebra.printing.order import Order, hash_free
from derive.algebra.terms import find
from derive.numeric.stable import in_logs
from derive.numeric.targets.formulas import Formulas
from derive.numeric.targets.names import Names
from derive.numeric.targets.tree import Sample, assign, call, comment, compare, function, item, node, with_used


class Integrals:
    """C has no closures, so one routine holds every integrand, and takes its number and an array of its inputs."""

    def __init__(self, reserved: set[str], order: Order, definitions: dict[str, ast.stmt]) -> None:
        self.reserved, self.order, self.definitions = reserved, order, definitions
        self._numbers: dict[tuple[type, sp.Expr], int] = {}
        self._branches: list[ast.stmt] = []

    def call(self, integral: Binder, formula: Callable[[sp.Basic], ast.expr]) -> ast.expr:
        entries = find(integral.body, Entry)
        inputs = symbols_in(integral.body) - {integral.index, *(part for each in entries for part in each.args)}
        given = [*entries, *sorted(inputs, key=hash_free)]
        if (key := (type(integral), integral.body)) not in self._numbers:
            self._numbers[key] = len(self._numbers) + 1
            self._define(integral, given, self._numbers[key])
        return call(f"mass_{self._numbers[key]}", *map(formula, [*integral.args[2:], *given]))

    def _define(self, integral: Binder, given: list[sp.Expr], number: int) -> None:
        names = Names([*self.reserved, "which", "t", "given", "low", "high"], {})
        labels = {each: names(getattr(each, "base", each)) for each in given}
        leaves = {each: node(label) for each, label in labels.items()} | {integral.index: Sample("t")}
        logarithm, rest = in_logs(integral.body)
        value = Formulas(leaves.get, self.order, ())(rest * sp.exp(logarithm))
        unpacked = [assign(label, item("given", at)) for at, label in enumerate(labels.values())]
        self._branches.append(ast.If(compare("which", ast.Eq, number), with_used(unpacked, [ast.Return(value)]), []))
        body = [
            comment("The density, and its derivatives in the unknowns."),
            *self._branches,
            ast.Return(node(math.nan)),
        ]
        self.definitions["integrand"] = function("integrand", {"which": "int", "t": "", "given": "values"}, body)
        packed = [assign(item("given", at), label) for at, label in enumerate(labels.values())]
        result = call("series" if isinstance(integral, Series) else "integral", number, "low", "high", "given")
        body = [assign("given", call("zeros", max(len(given), 1))), *packed, ast.Return(result)]
        name = f"mass_{number}"
        self.definitions[name] = function(name, dict.fromkeys(["low", "high", *labels.values()], ""), body)
