"""Puts formulas into stages, with as few passes over the data as their dependencies allow."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import count

import sympy as sp

from derive.algebra.nodes import Area, Best, Entry, Group, Reduction, Series, Total, cases, relation, symbols_in
from derive.algebra.terms import rebuild, substitute
from derive.numeric.plan import Formula, Guard, Plan, Reduce, Stage
from derive.numeric.rounding import ROUNDING
from derive.numeric.stable import Frozen, stable


class NeedsDataError(Exception):
    """A formula needs a pass over data that the plan does not have."""


class Scheduler:
    """`ready` maps what is already at hand, symbols or whole sums, to the plan's symbols for them."""

    def __init__(
        self,
        ready: Mapping[sp.Expr, sp.Symbol],
        definitions: Mapping[sp.Symbol, sp.Expr],
        numbers: Iterator[int] | None = None,
    ) -> None:
        self.ready, self.definitions = dict(ready), definitions
        self.inputs = tuple(dict.fromkeys(ready.values()))
        self.stages: list[Stage] = []
        self.numbers = numbers or count(1)
        self._made_at: dict[sp.Symbol, int] = {}

    def plan(self, outputs: Mapping[str, sp.Expr]) -> Plan:
        lowered = {name: self.lower(value) for name, value in outputs.items()}
        return Plan(self.inputs, tuple(self.stages), lowered)

    def temporary(self) -> sp.Symbol:
        return sp.Symbol(f"#{next(self.numbers)}")  # no name in a model can hold a '#'

    def add(self, stage: Stage, *made: sp.Symbol) -> None:
        self._made_at |= dict.fromkeys(made, len(self.stages))
        self.ready |= {name: name for name in made}
        self.stages.append(stage)

    def guard(self, guard: Guard) -> None:
        self.add(replace(guard, condition=self.lower(guard.condition)))

    def lower(self, expr: sp.Basic, bound: frozenset[sp.Symbol] = frozenset()) -> sp.Basic:
        """The expression in terms of what earlier stages have made. `bound` are the indices of enclosing sums."""
        if expr in self.ready:
            return self.ready[expr]
        if expr in bound or not symbols_in(expr):
            return expr
        if expr.is_Symbol or isinstance(expr, Entry):
            base = expr.base if isinstance(expr, Entry) else expr
            if base in self.definitions:
                return self._named(expr, self.lower(self.definitions[base]))
            if base not in self.ready:
                raise NeedsDataError(base)
            return expr
        if isinstance(expr, Total) and expr.body.is_number:  # its terms have cancelled, and no data give it a length
            return expr.body * self.lower(expr.size)
        if isinstance(expr, Reduction):
            return self._reduced(expr)
        if isinstance(expr, Frozen):
            return Group(self.lower(expr.args[0], bound))
        if isinstance(expr, Best):
            return self._best(expr)
        if isinstance(expr, (Area, Series)):
            limits = [self.lower(end, bound) for end in expr.args[2:]]
            return rebuild(expr, [self.lower(expr.body, bound | {expr.index}), expr.index, *limits])
        return rebuild(expr, [self.lower(arg, bound) for arg in expr.args])

    def _named(self, expr: sp.Expr, value: sp.Expr) -> sp.Expr:
        if not value.is_Symbol:
            name = expr if expr.is_Symbol else self.temporary()
            self.add(Formula(name, value), name)
            value = name
        self.ready[expr] = value
        return value

    def _reduced(self, node: Reduction) -> sp.Symbol:
        """Join the first pass over this sample that comes after everything the summand needs."""
        lowered = type(node)(self.lower(node.body, frozenset([node.index])), node.index, self.lower(node.size))
        earliest = 1 + max((self._made_at.get(symbol, -1) for symbol in symbols_in(lowered)), default=-1)
        passes = (
            at for at in range(earliest, len(self.stages)) if getattr(self.stages[at], "index", None) == node.index
        )
        if (place := next(passes, None)) is None:
            place = len(self.stages)
            self.stages.append(Reduce(node.index))
        self.ready[node] = name = self.temporary()
        self.ready[name], self._made_at[name] = name, place
        self.stages[place].results[name] = lowered  # type: ignore[union-attr]
        return name

    def _best(self, node: Best) -> sp.Expr:
        """A later candidate wins a tie. The result is nan unless the highest value is finite."""
        best, highest = sp.nan, -sp.oo
        for candidate in node.args[2:]:
            point = self._named(Group(candidate), self.lower(candidate))
            value = self._named(self.temporary(), self.lower(stable(substitute(node.body, {node.index: point}))))
            margin = 0 if best is sp.nan else ROUNDING * sp.Abs(value, evaluate=False)
            wins = relation(sp.Gt if best is sp.nan else sp.Ge, value + margin, highest)
            best = self._named(self.temporary(), cases((point, wins), (best, sp.true)))
            highest = self._named(self.temporary(), cases((value, wins), (highest, sp.true)))
        return self._named(node, cases((best, relation(sp.Lt, highest, sp.oo)), (sp.nan, sp.true)))
