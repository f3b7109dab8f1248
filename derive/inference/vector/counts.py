"""Probabilities that sum to 1: collect the counts, add the Dirichlet prior, and use a Lagrange multiplier."""

from dataclasses import replace
from typing import Any

import numpy as np
import sympy as sp

from derive.algebra.nodes import Entry, Indicator, Product, Total, log, relation
from derive.algebra.notation import Slope, call, chain, equals
from derive.algebra.terms import substitute
from derive.algebra.vector.nodes import Across, Cardinality, ProductAcross, Table, entry, over, plus, times
from derive.inference.claims import Holds, Solves
from derive.inference.steps import Step, step
from derive.inference.vector.working import Range, Solved, VectorWorking, log_posterior, up_to_a_constant
from derive.model.vector.parts import Counts
from derive.model.vector.samples import CATEGORIES


def solve_counts(part: Counts, work: VectorWorking) -> Solved:
    return _Counts(part, work).solved()


class _Counts:
    def __init__(self, part: Counts, work: VectorWorking) -> None:
        self.part, self.work, parameter = part, work, part.parameter
        self.theta, self.by = sp.Symbol(parameter.name), parameter.by
        self.columns = [work.columns(part.data)] if part.is_labels and part.rank == 2 else []
        self.rows = [*work.groups(self.by), *self.columns * parameter.per_column]
        self.category = self._category()
        self.v, self.width = self.category
        self.ranges = [*self.rows, self.category]
        self.indices = [index for index, _ in self.ranges]
        self.chance = work.in_cell(parameter, self.v)
        self.x = work.observed(part.data, 0 if self.part.is_single else part.rank if part.is_labels else 1)
        self.x_v = Entry(sp.Symbol(part.data), *getattr(self.x, "indices", ()), self.v)
        self.tally = self._tally()
        self.count = self.x_v if self.part.is_single else Entry(self._named(self.tally, self.ranges), *self.indices)
        self.alpha = self._concentration()
        self.weight = self.count if self.alpha is None else plus(self.count, *_less_one(self.alpha))

    def _category(self) -> Range:
        part, work = self.part, self.work
        if part.data in work.model.letters:
            return work.labels(part.data)
        index = work.index("v", "u") if self.rows else work.index("k", "v", "u")
        size = work.size(part.data, CATEGORIES, index.name.upper(), "K", index=index)
        return index, Entry(size, work.j) if part.parameter.per_column else size

    def _tally(self) -> sp.Expr:
        each = Indicator(relation(sp.Eq, self.x, self.v)) if self.part.is_labels else self.x_v
        pooled = [] if self.part.parameter.per_column else self.columns
        return self.work.total(over(Across, each, *pooled), self.by)

    def _named(self, tally: sp.Expr, ranges: list[Range]) -> sp.Symbol:
        return self.work.define(over(Table, tally, *ranges), *(("M", "C", "R") if self.by else ("N", "C", "M")))

    def _concentration(self) -> sp.Expr | None:
        """A name may stand for a whole vector, so the working gives it an index."""
        alpha = self.part.prior
        return Entry(alpha, self.v) if alpha is not None and alpha.is_Symbol else alpha

    def solved(self) -> Solved:
        likelihood, steps = self._likelihood()
        if not self.part.parameter.sought:
            return Solved(self.part, self._law(), [], {}, likelihood, {})
        estimate, solving = self._lagrange()
        table = over(Table, estimate, *self.ranges)
        self.work.hat(self.theta, table)
        steps += [*self._prior(), *solving, *self._remarks(estimate)]
        score = {self.theta.name: over(Table, self.weight / self.chance, *self.ranges)}
        estimates = {self.theta.name: table}
        return Solved(self.part, self._law(), steps, estimates, likelihood, score, log_prior=self.log_prior)

    def _mass(self) -> sp.Expr:
        """Of one observation, without the multinomial coefficient."""
        at = self.work.at_observation
        if self.part.is_labels:
            return at(self.part.parameter, self.x)
        return ProductAcross(at(self.part.parameter, self.v) ** self.x_v, *self.category)

    def _coefficient(self) -> sp.Expr:
        if self.part.is_labels:
            return sp.S.One
        ways = sp.factorial(Across(self.x_v, *self.category), evaluate=False)
        return ways / ProductAcross(sp.factorial(self.x_v, evaluate=False), *self.category)

    def _law(self) -> list[Step]:
        given = (*map(self.work.observed, self.by), self.theta)
        label, mass = call("p", self.x, given=given), times(self._coefficient(), self._mass())
        rule = "categorical_law" if self.part.is_labels else "multinomial_law"
        total = equals(Across(self.chance, *self.category), 1)
        claim = Holds(sp.Tuple(equals(label, mass), total), {label: mass})
        steps = [step(rule, claim, variable=self.x, size=self.width, entry=self.x_v, index=self.v)]
        if self.alpha is not None:
            row = self.work.in_cell(self.part.parameter)
            density = ProductAcross(self.chance ** plus(self.alpha, -sp.S.One), *self.category)
            rule = "dirichlet_prior_rows" if self.rows else "dirichlet_prior"
            line = chain(call("p", row), "propto", density)
            steps.append(step(rule, Holds(line, {call("p", row): density}, unknowns=[row]), variable=row))
        return steps

    def _over_sample(self, body: sp.Expr, kind: type) -> sp.Expr:
        inner = over(ProductAcross if kind is Product else Across, body, *self.columns)
        return inner if self.part.is_single else self.work.total(inner, kind=kind)

    def _likelihood(self) -> tuple[sp.Expr, list[Step]]:
        work = self.work
        product = self._over_sample(self._mass(), Product)
        collected = over(ProductAcross, self.chance**self.count, *self.ranges)
        summed = over(Across, self.count * log(self.chance), *self.ranges)
        likelihood, ell = call("L", self.theta), call("ell", self.theta)
        sign = "=" if self.part.is_labels else "propto"
        line = chain(likelihood, sign, product, *(() if self.part.is_single else ("=", collected)))
        rule = "counts_given" if self.part.is_single else "count_labels" if self.part.is_labels else "count_totals"
        where = step("in_group", tests=work.total(self.x, self.by).args[3:]) if self.by else ""
        shown = summed if self.part.is_labels else up_to_a_constant(summed)
        definition = () if self.part.is_single else (Holds(equals(self.count, self.tally)),)
        powers = Holds(line, {likelihood: product}, unknowns=[self.theta], in_logs=True)
        its_log = Holds(equals(ell, shown), {ell: log(product)}, unknowns=[self.theta])
        work.unshown.append(its_log)  # without unknowns, the part has no steps
        steps = [
            step(rule, *definition, count=self.count, index=self.v, where=where),
            step("collect_powers" if not self.part.is_single else "plain_line", powers),
            step("take_logs", its_log),
        ]
        whole = summed if self.part.is_labels else plus(summed, self._over_sample(log(self._coefficient()), Total))
        return whole, steps

    @property
    def log_prior(self) -> sp.Expr:
        if self.alpha is None:
            return sp.S.Zero
        return over(Across, times(plus(*_less_one(self.alpha)), log(self.chance)), *self.ranges)

    def _prior(self) -> list[Step]:
        if self.alpha is None:
            return []
        prior, posterior = self.log_prior, over(Across, times(self.weight, log(self.chance)), *self.ranges)
        density = over(ProductAcross, self.chance ** (self.alpha - 1), *self.ranges)
        likelihood = over(Across, self.count * log(self.chance), *self.ranges)
        label, ell = log_posterior(self.theta), call("ell", self.theta)
        line = equals(label, *map(up_to_a_constant, (plus(ell, prior), posterior)))
        meanings = {label: likelihood + log(density), ell: likelihood}
        return [step("add_vector_prior", Holds(line, meanings, unknowns=[self.theta]))]

    def _sum_of_weights(self) -> tuple[sp.Expr, list[Step]]:
        part, work, steps = self.part, self.work, []
        if part.is_labels and part.rank - part.parameter.per_column == 1:
            total, counting = work.group_size(self.by)
            steps = [step("group_total", definition=line) for line in counting]
        elif part.trials is not None and self.part.is_single:
            total = part.trials
        else:
            added = Across(self.count, *self.category)
            total = entry(work.define(over(Table, added, *self.rows), "T"), *self.indices[:-1])
            steps = [step("row_total", definition=Holds(equals(total, added)))]
        if self.alpha is None:
            return total, steps
        if isinstance(self.alpha, Entry):
            return plus(total, -self.width, Across(self.alpha, *self.category)), steps
        return plus(total, times(self.width, plus(*_less_one(self.alpha)))), steps

    def _lagrange(self) -> tuple[sp.Expr, list[Step]]:
        work = self.work
        multiplier = work.index("lambda", "nu")
        row, weight = work.in_cell(self.part.parameter), self.weight
        slack = plus(sp.S.One, -Across(self.chance, *self.category))
        lagrangian = plus(Across(times(self.weight, log(self.chance)), *self.category), times(multiplier, slack))
        slope = plus(weight / self.chance, -multiplier)
        total, naming = self._sum_of_weights()
        estimate = weight / total

        given: dict[sp.Basic, Any] = {multiplier: 2.5}
        if isinstance(self.alpha, Entry):  # one number for all categories would hide a slip in its sum
            given[self.alpha.base] = np.linspace(1.5, 3, work.points.of(self.theta).shape[-1])

        inside = {**given, self.count.base: work.points.of(self.count.base) + 1}  # every weight is then positive
        name, added = call(work.index("F", "G").name, row, multiplier), Across(weight, *self.category)
        objective = over(Across, times(weight, log(self.chance)), *self.ranges)
        meaning = up_to_a_constant(plus(objective, times(multiplier, slack)))
        function = Holds(equals(name, lagrangian), {name: meaning}, given=given, unknowns=[row])
        first = Slope(name, sp.true, self.chance)
        root = chain(equals(first, slope, 0), "=>", equals(self.chance, weight / multiplier))
        summed = Holds(equals(multiplier, added, total), {multiplier: added}, given=given)
        curvature = Holds(
            chain(Slope(name, sp.true, self.chance, self.chance), "=", -weight / self.chance**2, "<=", 0),
            {first: slope},
            given=inside,
        )
        return estimate, [
            step("lagrange_rows" if self.rows else "lagrange", function, multiplier=multiplier, row=row),
            step("lagrange_slope", Solves(root, {name: lagrangian}, given=inside)),
            step("lagrange_sum", summed, index=self.v, naming=naming),
            step("plain_line", replace(work.result(self.theta, self.indices, estimate, weight / added), given=given)),
            step("simplex_maximum", curvature=curvature, weight=weight, needs=self._needs(weight, total)),
        ]

    def _needs(self, weight: sp.Expr, total: sp.Expr) -> list[Step]:
        is_safe = self.alpha is None or (self.alpha.is_number and self.alpha >= 1)
        if self.alpha is not None and self.alpha.is_number and self.alpha > 1:
            return []
        steps = [step("zero_weight", weight=weight)]
        if not is_safe:
            steps.append(step("needs_weights", condition=chain(weight, ">=", 0)))
        if total != self.work.n:
            steps.append(step("needs_total", condition=chain(total, ">", 0)))
        return steps

    def _remarks(self, estimate: sp.Expr) -> list[Step]:
        if self.alpha is None:
            return []
        posterior = plus(self.count, self.alpha)
        steps = [step("dirichlet_conjugate", posterior=posterior, extra=self.alpha - 1, index=self.v)]
        if isinstance(self.alpha, Entry):
            alpha = self.alpha.base
            even = {Across(self.alpha, *self.category): times(self.width, alpha), self.alpha: alpha}
            line = equals(Entry(self.work.hat(self.theta), *self.indices), substitute(estimate, even))
            return [*steps, step("dirichlet_symmetric", Holds(line), alpha=alpha, two=equals(alpha, 2))]
        if self.alpha == 2 and self.by and not self.part.is_labels:
            w, c = map(sp.Symbol, "wc")
            textbook = plus(call("count", w, c), sp.S.One) / plus(call("count", c), Cardinality(sp.Symbol("V")))
            meanings = {
                call("p_hat", w, given=(c,)): estimate,
                call("count", w, c): self.count,
                call("count", c): Across(self.count, *self.category),
                Cardinality(sp.Symbol("V")): self.width,
            }
            return [
                *steps,
                step(
                    "laplace_smoothing_words",
                    Holds(equals(call("p_hat", w, given=(c,)), textbook), meanings),
                    word=w,
                    label=c,
                    vocabulary=sp.Symbol("V"),
                ),
            ]
        return [*steps, step("laplace_smoothing")] if self.alpha == 2 else steps


def _less_one(alpha: sp.Expr) -> tuple[sp.Expr, ...]:
    return (alpha - 1,) if alpha.is_number else (alpha, -sp.S.One)
