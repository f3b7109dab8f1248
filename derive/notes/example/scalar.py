"""The numbers put into each formula of a scalar result, and checked against the estimator itself."""

import math
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import sympy as sp

from derive.algebra.nodes import Best, Reduction, sqrt, symbols_in
from derive.algebra.notation import chain
from derive.algebra.printing.text import TextPrinter
from derive.algebra.terms import substitute
from derive.errors import CheckError, DataError
from derive.inference.steps import Claim, Step, step
from derive.notes.example.claims import Rounds
from derive.notes.example.exact import Numbers
from derive.notes.example.general import Example
from derive.notes.numerals import PutIn, decimal, fraction, plainest

TOLERANCE = 1e-6


class ScalarExample(Example):
    derivation: Any

    def __init__(self, derivation: Any, inputs: Mapping[str, Any], labels: Any = None) -> None:
        super().__init__(derivation, inputs, labels)
        if any(map(np.ndim, self.results.values())):
            raise DataError("a worked example takes one data set, and one number for each known value")
        model, solution = self.model, self.solution = derivation.model, derivation.solution
        given = {derivation.named.stand_for.get(name, sp.Symbol(name)): value for name, value in self.inputs.items()}
        given |= {model.sizes[e.indices[0]]: len(given[e.base]) for e in model.data if e.base in given}
        self.numbers = Numbers(given, {**model.statistics, **solution.definitions})
        self.formulas = self._formulas()
        self.numbers.known |= {self.tagged(name): self._checked(name) for name in self.formulas}

    def estimate(self, unknown: sp.Symbol) -> float:
        """As the estimator gives it; for the working symbol sigma^2, the square of its sigma."""
        return self.results[self.model.own(unknown).name] ** (2 if unknown in self.model.squares else 1)

    def _formulas(self) -> dict[sp.Symbol, sp.Expr | None]:
        """Of each unknown, square root and report, each after those that it uses; None where a search found it."""
        hats, defined = self.solution.hats, self.solution.definitions

        def depth(symbol: sp.Symbol) -> int:
            return 1 + max(map(depth, symbols_in(defined[symbol])), default=0) if symbol in defined else 0

        formulas = {unknown: defined.get(hats[unknown]) for unknown in sorted(hats, key=lambda u: depth(hats[u]))}
        self.numbers.known |= {hats[u]: sp.Float(self.estimate(u)) for u in hats if formulas[u] is None}
        formulas |= {root: sqrt(hats[square]) for square, root in self.model.squares.items() if square in hats}
        return formulas | {name: substitute(value, hats) for name, value in self.model.reports.items()}

    def _checked(self, name: sp.Symbol) -> sp.Expr:
        """The formula's value. At an edge the formula may have none, and then the estimator's stands alone."""
        formula, trusted = self.formulas[name], self.estimate(name)
        with suppress(KeyError):
            value = self.numbers.value(formula) if formula is not None else sp.nan
            if math.isfinite(value):
                scale = max([abs(trusted), *(abs(self.numbers.value(leaf)) * 1e-6 for leaf in _leaves(formula))])
                if abs(value - trusted) > TOLERANCE * scale + 1e-12:
                    raise CheckError(f"the formula gives {name} = {float(value)}, but the function gives {trusted}")
                return value
        self.formulas[name] = None
        self.numbers.known[self.solution.hats.get(name, name)] = sp.Float(trusted)
        return sp.Float(trusted)

    def working(self) -> Iterator[Step]:
        stated = {*map(sp.Symbol, self.inputs), *self.solution.hats.values()}
        usable = [formula for formula in self.formulas.values() if formula is not None]
        if leaves := [leaf for leaf in dict.fromkeys(_leaves(sp.Tuple(*usable))) if leaf not in stated]:
            places = {**self.derivation.order.places, **dict.fromkeys(self.model.sizes.values(), -1)}
            leaves.sort(key=lambda leaf: places.get(leaf, len(places)))
            yield step("example_statistics", statistics=[_stated(leaf, self.numbers.value(leaf)) for leaf in leaves])
        groups: dict[str, list[Claim]] = {}
        for name in self.formulas:
            groups.setdefault(self._rule(name), []).append(Rounds(self._line(name), self.estimate(name)))
        yield from (step(rule, *lines) for rule, lines in groups.items())

    def _rule(self, name: sp.Symbol) -> str:
        if name in self.model.reports:
            return "example_plug_in" if self.derivation.method == "map" else "example_reports"
        if self.formulas[name] is not None:
            return "example_formula"
        return "example_values" if self.derivation.kind == "closed" else "example_solver"

    def _line(self, name: sp.Symbol) -> sp.Basic:
        formula, estimate = self.formulas[name], self.tagged(name)
        if formula is None or formula.has(Best) or formula.is_Number:
            return chain(estimate, *self._ending(name))
        if _leaves(formula) == [formula]:
            return chain(estimate, "=", formula, *self._ending(name))
        shown = {leaf: plainest(self.numbers.value(leaf)) for leaf in _leaves(formula)}
        filled = substitute(formula, {leaf: PutIn(number, leaf) for leaf, (_, number) in shown.items()})
        if any(sign != "=" for sign, _ in shown.values()):
            return chain(estimate, "approx", filled, "approx", self._ending(name)[-1])
        ending, show = self._ending(name), TextPrinter(self.derivation.order).show
        return chain(estimate, "=", filled, *(ending[2:] if show(filled) == show(ending[1]) else ending))

    def _ending(self, name: sp.Symbol) -> tuple[Any, ...]:
        """= 4/5 = 0.8; but where the inputs are decimals, so is a result that ends."""
        value = self.numbers.known[self.tagged(name)]
        ratio, digits = fraction(value), decimal(value)
        counts = all(np.all(np.mod(each, 1) == 0) for each in self.inputs.values())
        return digits if ratio is None or (digits[0] == "=" and not counts) else ("=", ratio, *digits)

    def values(self) -> list[Claim]:
        return [Rounds(chain(self.tagged(name), *self._ending(name)), self.estimate(name)) for name in self.formulas]

    def inputs_for(self, other: Any) -> dict[str, Any]:
        """Where statistics were given, the other derivation may need different ones."""
        model = other.model
        taken = {symbol.name for symbol in (*(entry.base for entry in model.data), *model.singles, *model.known)}
        inputs = {name: value for name, value in self.inputs.items() if name in taken}
        for name, meaning in other.named.stand_for.items() if not self.numbers.arrays else ():
            with suppress(KeyError):
                own = meaning if meaning in self.numbers.known else other.solution.definitions.get(meaning, meaning)
                inputs[name] = float(self.numbers.value(own))
        return inputs


def _stated(statistic: sp.Expr, value: sp.Expr) -> Claim:
    return Rounds(chain(statistic, *plainest(value)), float(value))


def _leaves(formula: sp.Basic) -> list[sp.Expr]:
    """The symbols and the whole sums, each of which stands for one number."""
    if formula.is_Symbol or isinstance(formula, Reduction):
        return [formula]
    parts = formula.args[2:] if isinstance(formula, Best) else formula.args
    return [leaf for part in parts for leaf in _leaves(part)]
