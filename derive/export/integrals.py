"""Integrals and infinite sums, which a censored or truncated law needs where its tail has no formula."""

import ast
import math
from collections.abc import Callable

import sympy as sp

from derive.algebra.nodes import Area, Binder, Entry, Series, symbols_in
from derive.algebra.printing.order import Order, hash_free
from derive.algebra.terms import factors, find
from derive.export.formulas import Formulas
from derive.export.names import Names
from derive.export.tree import Sample, assign, binary, call, comment, compare, function, holds_sample, node, with_used
from derive.numeric.stable import in_logs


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
        low, *others = map(formula, [*integral.args[2:], *given])
        if not holds_sample(low) and (sampled := [*filter(holds_sample, map(formula, find(integral, Entry)))]):
            low = binary(low, ast.Add, binary(0, ast.Mult, sampled[0]))  # it tells how many integrals there are
        return call(f"mass_{self._numbers[key]}", low, *others)

    def _define(self, integral: Binder, given: list[sp.Expr], number: int) -> None:
        names = Names([*self.reserved, "which", "t", "given", "low", "high"], {})
        labels = {each: names(getattr(each, "base", each)) for each in given}
        leaves = {each: (Sample if isinstance(each, Entry) else node)(label) for each, label in labels.items()}
        leaves[integral.index] = Sample("t")
        logarithm, rest = in_logs(integral.body)
        value = Formulas(leaves.get, self.order, ())(rest * sp.exp(logarithm) if logarithm != 0 else rest)
        slots = {each: call("slot", "given", at) for at, each in enumerate(labels)}
        unpacked = [
            assign(labels[each], call("alongside", slot, "t") if isinstance(each, Entry) else slot)
            for each, slot in slots.items()
        ]
        self._branches.append(ast.If(compare("which", ast.Eq, number), with_used(unpacked, [ast.Return(value)]), []))
        body = [
            comment("The density, and its derivatives in the unknowns."),
            *self._branches,
            ast.Return(node(math.nan)),
        ]
        self.definitions["integrand"] = function("integrand", {"which": "int", "t": "", "given": "values"}, body)
        packed = [assign(slot, labels[each]) for each, slot in slots.items()]
        result = call("series" if isinstance(integral, Series) else "integral", number, "low", "high", "given")
        body = [assign("given", call("slots", max(len(given), 1))), *packed, ast.Return(result)]
        name = f"mass_{number}"
        self.definitions[name] = function(name, dict.fromkeys(["low", "high", *labels.values()], ""), body)


def weight_on_integrals(summand: sp.Expr) -> sp.Expr | None:
    """(1 - d[i])*log(integral) -> 1 - d[i]. Where that is 0, the integral need not be worked out."""
    if not find(summand, (Area, Series)):
        return None
    plain = (each for each in factors(summand) if not find(each, Binder) and find(each, Entry))
    return next((each for each in plain if symbols_in(each) <= symbols_in(sp.Tuple(*find(each, Entry)))), None)
