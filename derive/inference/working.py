"""What one derivation keeps as it goes: its judge, and the names that it has given."""

import sympy as sp

from derive.algebra.bounds import balanced
from derive.algebra.nodes import Entry, Group, Indicator, Reduction, Total, symbols_in
from derive.algebra.notation import accented, equals
from derive.algebra.signs import Facts
from derive.algebra.sums import Names
from derive.algebra.terms import (
    base_and_exponent,
    common_factor,
    depends,
    factors,
    find,
    is_inequality,
    is_strict,
    rewrite,
    size,
    substitute,
    terms,
    ungroup,
)
from derive.inference.judge import Judge
from derive.inference.steps import Step, step
from derive.model.distributions import customary_counts
from derive.model.model import Model, fresh

LONG_SUM = 7


class Working:
    def __init__(self, model: Model) -> None:
        self.model = model
        self.taken = set(model.names)
        self.definitions: dict[sp.Symbol, sp.Expr] = dict(model.statistics)  # statistics, and estimates with hats
        self.names: Names = {}
        self.hats: dict[sp.Symbol, sp.Symbol] = {}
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

    def define(self, definition: sp.Expr, *wishes: str) -> sp.Symbol:
        known = (name for name, old in self.definitions.items() if old == definition and name not in self.hats.values())
        name = next(known, None) or fresh(self.taken, *wishes)
        self.definitions[name] = definition
        return name

    def hat(self, unknown: sp.Symbol) -> sp.Symbol:
        if unknown not in self.hats:
            self.hats[unknown] = fresh(self.taken, *(accented(unknown, "hat", tag).name for tag in ("", "est")))
        return self.hats[unknown]

    def forget_estimates(self) -> None:
        for hat in self.hats.values():
            self.definitions.pop(hat, None)
        self.judge = Judge(self.model, self.definitions)

    def count_outcomes(self) -> list[Step]:
        """Name the counts that come with a family: alpha_1 and alpha_0, or n_k for the rows of a table."""
        steps = []
        laws = [law for law in self.model.observations if isinstance(law.variable, Entry) and not law.whole]
        for law in laws:
            index, x = law.variable.indices[0], law.variable.base.name
            count = self.model.sizes[index]
            if (counts := customary_counts(law)) and index not in law.symbols | symbols_in(
                sp.Tuple(*law.arguments.values())
            ):
                suffix = f"_{x}" if sum(bool(customary_counts(other)) for other in laws) > 1 else ""
                (first, summand), (second, _) = counts.items()
                ones = self.names.get(Total(summand, index, count)) or self.define(
                    Total(summand, index, count), first + suffix, f"{count}_1{suffix}"
                )
                zeros = self.names.get(Total(1 - summand, index, count)) or self.define(
                    count - ones, second + suffix, f"{count}_0{suffix}"
                )
                self.names |= {Total(summand, index, count): ones, Total(1 - summand, index, count): zeros}
                steps.append(
                    step("counts", ones=equals(ones, Total(summand, index, count)), zeros=equals(zeros, count - ones))
                )
                taken = [
                    wish
                    for wish in (first, second)
                    if wish in self.model.names and sp.Symbol(wish) not in (ones, zeros)
                ]
                steps += [step("counts_renamed", taken=[*map(sp.Symbol, taken)])] * bool(taken)
            elif law.table and index not in symbols_in(sp.Tuple(*(chance for _, chance in law.table))):
                named = [self._count_of(law.variable, value, row, count) for row, (value, _) in enumerate(law.table, 1)]
                steps.append(step("table_counts", counts=named, values=[value for value, _ in law.table]))
        return steps

    def _count_of(self, x: Entry, value: sp.Expr, row: int, count: sp.Symbol) -> sp.Expr:
        node = Total(Indicator(sp.Eq(x, value, evaluate=False)), x.indices[0], count)
        label = value if value.is_Integer and value >= 0 else "abcdefghijklmnopqrstuvwxyz"[(row - 1) % 26]
        if node not in self.names:
            self.names[node] = self.define(node, f"{count}_{label}", f"c_{label}")
        return self.names[node]

    def with_means(self, expr: sp.Expr) -> sp.Expr:
        """n/sum(x[i]) -> 1/x_bar, where the n then cancels."""
        plain = [node for node in find(expr, Total) if isinstance(node.body, Entry)]
        if not plain:
            return expr
        means = {node: sp.Dummy() for node in plain}
        shorter = rewrite(substitute(expr, {node: node.size * mean for node, mean in means.items()}), _cancelled)
        if size(shorter) >= size(expr) - len(plain):
            return expr
        named = {mean: self.define(node / node.size, f"{node.body.base}_bar", "mean") for node, mean in means.items()}
        return ungroup(substitute(shorter, named))

    def in_means(self, condition: sp.Basic) -> sp.Basic:
        """sum(x[i]) > n*c -> x_bar > c, if the mean has a name."""
        means = {
            node: name * node.size
            for name, mean in self.definitions.items()
            for node in find(mean, Total)
            if mean == node / node.size and name not in self.hats.values()
        }
        if not is_inequality(condition) or not (means.keys() & set(terms(condition.lhs) + terms(condition.rhs))):
            return condition
        count = next(iter(means)).size
        each = sp.Add(
            *(means.get(term, term) / count for term in terms(condition.gts)),
            *(-means.get(term, term) / count for term in terms(condition.lts)),
        )
        return condition if depends(each, [count]) else balanced(each, is_strict(condition))

    def with_short_sums(self, expr: sp.Expr) -> tuple[sp.Expr, list[Step]]:
        """Name the sums of centred products S_xy, and other long sums S_1, S_2, before they are used again."""
        naming: dict[sp.Expr, sp.Expr] = {}
        for node in find(expr, Total):
            if not depends(node, self.model.sought) and (wish := self._wish_for(node)):
                naming[node] = self.define(node, wish, "S")
        self.names |= {node.over(ungroup(node.body)): name for node, name in naming.items()}
        return substitute(expr, naming), [
            step("name_sums", *(equals(name, node) for node, name in naming.items()))
        ] * bool(naming)

    def _wish_for(self, node: Total) -> str | None:
        powers = [base_and_exponent(ungroup(factor)) for factor in factors(node.body)]
        centred = [
            find(base, Entry)[0].base.name * int(power)
            for base, power in powers
            if self._is_centred(base) and power in (1, 2)
        ]
        if len(centred) == len(powers) and len("".join(centred)) == 2:
            return "S_" + "".join(sorted(centred))
        return "S_1" if size(node) > LONG_SUM else None

    def _is_centred(self, expr: sp.Expr) -> bool:
        entries = [term for term in terms(expr) if isinstance(term, Entry)]
        mean = self.definitions.get(entries[0] - expr) if entries else None
        return mean is not None and any(node.body == entries[0] for node in find(mean, Total))


def _cancelled(node: sp.Expr) -> sp.Expr:
    if not node.is_Add:
        return node.args[0] if isinstance(node, Group) and node.args[0].is_Mul else node
    shared, rest = common_factor(node)
    return node if shared.is_Number else shared * Group(rest)
