"""Collects the statements of a vector model's function, from short pieces of the portable language."""

import ast
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import reduce
from typing import Any

import sympy as sp

from derive.algebra.printing.text import TextPrinter
from derive.errors import UnsupportedError
from derive.export.formulas import Formulas
from derive.export.names import Names
from derive.export.program import message_of
from derive.export.recipe import Recipe, make_recipe
from derive.export.tree import BLANK, Sample, binary, call, comment, fail_if, function, negation, node
from derive.numeric.plan import Guard


def words(text: str) -> ast.expr:
    return ast.Constant(text)


def refuse(what: str) -> UnsupportedError:
    return UnsupportedError(f"a vector model with {what} cannot be exported", hint="use d.function() or derive fit")


class Closure(ast.FunctionDef):
    """A function inside the main one, whose variables it may read."""


class Writer:
    def __init__(self, recipe: Recipe, names: Names, scalar_printer: Any) -> None:
        self.recipe, self.names, self.scalar_printer = recipe, names, scalar_printer
        self.model = recipe.derivation.model
        self.body: list[ast.stmt] = []
        self.functions: list[list[str]] = []  # the lines of scalar estimators
        self.failures: list[str] = []  # their messages
        self.optional: list[str] = []
        self.settings = {"KINKED": False, "SEARCHED": False}
        self.formula = Formulas(self._leaf, recipe.derivation.order, ())

    def _leaf(self, expr: sp.Basic) -> ast.expr | None:
        if not expr.is_Symbol:
            return None
        is_number = expr.name in self.model.inputs and set(self.model.inputs[expr.name].ranks) == {0}
        return (ast.Name if is_number else Sample)(self.name(expr.name))

    def formula_with(self, expr: sp.Basic, bound: Mapping[str, ast.expr]) -> ast.expr:
        """`bound` gives what stands for some of the model's names."""

        def leaf(part: sp.Basic) -> ast.expr | None:
            return bound[part.name] if part.is_Symbol and part.name in bound else self._leaf(part)

        return Formulas(leaf, self.recipe.derivation.order, ())(expr)

    def size(self) -> dict[str, ast.expr]:
        return {size.name: node(self.names("n")) for size in self.model.sizes.values()}

    def name(self, name: str) -> str:
        """The variable for one of the model's inputs or results."""
        return self.names(self.recipe.outputs.get(name) or sp.Symbol(name))

    def piece(self, source: str, **parts: Any) -> list[Any]:
        """Names that `parts` does not fill in are variables of the function."""
        names = self.names

        class Filled(ast.NodeTransformer):
            def visit_Call(self, call: ast.Call) -> ast.Call:
                return ast.Call(call.func, [*map(self.visit, call.args)], [])

            def visit_Name(self, name: ast.Name) -> ast.expr:
                return node(parts[name.id] if name.id in parts else names(name.id))

            def visit_arg(self, argument: ast.arg) -> ast.arg:
                return ast.arg(names(argument.arg))

        return Filled().visit(ast.parse(source)).body

    def value(self, source: str, **parts: Any) -> ast.expr:
        return self.piece(source, **parts)[0].value

    def add(self, source: str, **parts: Any) -> None:
        self.body += self.piece(source, **parts)

    @contextmanager
    def defining(self, name: str, parameters: Sequence[str]) -> Iterator[None]:
        """What is added meanwhile is the body of an inner function."""
        outer, self.body = self.body, []
        yield
        inner = function(self.names(name), dict.fromkeys(map(self.names, parameters), ""), self.body)
        self.body = [*outer, Closure(**vars(inner))]

    def section(self, title: str) -> None:
        self.body += [BLANK, comment(title)]

    def require(self, holds: ast.expr, message: str) -> None:
        self.body.append(fail_if(negation(call("all_of", holds)), message))

    def needs(self, conditions: Iterable[sp.Basic]) -> None:
        for condition in dict.fromkeys(conditions):
            if condition.free_symbols:
                self.require(self.formula(condition), f"the model needs {TextPrinter().show(condition)}")

    def codes(self, labels: str) -> str:
        return self.names(f"{labels}_codes")

    def count(self, labels: str) -> str:
        return self.names(f"{labels}_count")

    def cell(self, axes: Sequence[tuple[Any, Any]], length: Any) -> tuple[ast.expr, ast.expr]:
        """From the codes and the size of each axis: the place of each observation in the flat array, and its size."""
        if not axes:
            return call("no_codes", length), node(1)
        code = reduce(
            lambda high, low: binary(binary(high, ast.Mult, low[1]), ast.Add, low[0]), axes[1:], node(axes[0][0])
        )
        return code, reduce(lambda left, right: binary(left, ast.Mult, right), (node(size) for _, size in axes))

    def axes(self, by: Sequence[str]) -> list[tuple[Any, Any]]:
        return [(self.codes(labels), self.count(labels)) for labels in by]

    def result(self, name: str, values: Any, sizes: Sequence[Any]) -> None:
        source = "hat = shaped(flat(values), sizes)" if sizes else "hat = as_float(values[0])"
        self.add(source, hat=self.name(name), values=values, sizes=ast.Tuple([*map(node, sizes)]))

    def scalar_call(self, derivation: Any, given: dict[str, Any], allows_edge: bool = False) -> ast.expr:
        """Write a scalar estimator as a function of its own. `given` holds at least its inputs.

        With `allows_edge`, its formulas stand even where the objective has no bound, as for a spread of 0.
        """
        recipe = make_recipe(derivation, f"{self.recipe.name[:30]}_part_{len(self.functions) + 1}")
        if allows_edge:
            recipe = replace(recipe, stages=[each for each in recipe.stages if getattr(each, "is_input", True)])
        printer = self.scalar_printer(recipe)
        self.functions.append(printer.code())
        self.failures += [message_of(stage) for stage in recipe.stages if isinstance(stage, Guard)]
        arguments = [ast.keyword(printer.names(each), node(given[each.name])) for each in recipe.inputs]
        return ast.Call(ast.Name(recipe.name), [], arguments)
