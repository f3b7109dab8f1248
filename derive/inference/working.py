"""What one derivation keeps as it goes: its judge, and the names that it has given."""

from collections.abc import Callable

import sympy as sp

from derive.algebra.nodes import Reduction
from derive.algebra.notation import accented
from derive.algebra.signs import Facts
from derive.algebra.sums import Names
from derive.algebra.terms import factors, rewrite, ungroup
from derive.inference.judge import Judge
from derive.model.model import Model, fresh


class Working:
    def __init__(self, model: Model) -> None:
        self.model = model
        self.taken = set(model.names)
        self.definitions: dict[sp.Symbol, sp.Expr] = dict(model.statistics)  # statistics, and estimates with hats
        self.names: Names = {}
        self.partitions: dict[sp.Expr, sp.Expr] = {}  # a sum of counts -> the size of the sample
        self.hats = {u: fresh(self.taken, *(accented(u, "hat", tag).name for tag in ("", "est"))) for u in model.sought}
        self.judge = Judge(model, self.definitions)
        self.facts = Facts(model.facts.conditions, self.definitions)
        for name, definition in model.statistics.items():
            self._use_name(name, definition)

    def _use_name(self, name: sp.Symbol, definition: sp.Expr) -> None:
        """With `let m = mean(x[i])`, the sum of x[i] is written n*m."""
        definition = ungroup(rewrite(definition, lambda node: self.names.get(node, node)))
        reductions = [factor for factor in factors(definition) if isinstance(factor, Reduction)]
        if len(reductions) == 1:
            self.names[reductions[0].over(ungroup(reductions[0].body))] = name * reductions[0] / definition

    @property
    def statistics(self) -> dict[sp.Symbol, sp.Expr]:
        return {name: value for name, value in self.definitions.items() if name not in self.hats.values()}

    def define(self, definition: sp.Expr, *wishes: str) -> sp.Symbol:
        known = (name for name, old in self.statistics.items() if old == definition)
        name = next(known, None) or fresh(self.taken, *wishes)
        self.definitions[name] = definition
        return name

    def checkpoint(self) -> Callable[[], None]:
        """Gives a function that takes back every name given from now on, for an attempt that is dropped."""
        saved = [(store, store.copy()) for store in (self.definitions, self.names, self.taken)]

        def restore() -> None:
            self.judge.forget(self.definitions.keys() - saved[0][1])
            for store, before in saved:
                store.clear()
                store.update(before)  # type: ignore[arg-type]

        return restore
