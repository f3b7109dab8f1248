"""Softmax regression: one linear predictor for each class."""

import numpy as np
import sympy as sp

from derive.algebra.nodes import Entry, Indicator, Product, log, relation
from derive.algebra.notation import Slope, call, equals
from derive.algebra.terms import split, substitute
from derive.algebra.vector.nodes import (
    Across,
    Gradient,
    ProductAcross,
    Stacked,
    Table,
    Times,
    minus,
    outer,
    over,
    plus,
    times,
)
from derive.errors import UnsupportedError
from derive.inference.steps import Step, step
from derive.inference.vector.descent import existence, updates
from derive.inference.vector.design import Design, block_diagonal, joined
from derive.inference.vector.embedding import mapped
from derive.inference.vector.penalties import regulariser, strengths_of
from derive.inference.vector.sparsity import is_constrained, optimality
from derive.inference.vector.stages import Minimise
from derive.inference.vector.working import Loss, Solved, VectorWorking, log_posterior, up_to_a_constant
from derive.model.vector.parts import Regression


def solve_softmax(part: Regression, work: VectorWorking) -> Solved:
    return _Softmax(part, work).solved()


class _Softmax:
    def __init__(self, part: Regression, work: VectorWorking) -> None:
        self.part, self.work, self.judge = part, work, work.judge
        self.k = k = work.model.letters.get(part.data) or work.index("k", "c")
        self.l, self.classes = work.index("l", "h", "u"), work.labels(part.data, k)
        self.other, self.grid = (self.l, self.classes[1]), [(work.i, work.n), self.classes]
        self.design = Design(part, work, k)
        self.unknowns, self.eta = self.design.unknowns, Entry(part.eta, work.i, k)
        work.definitions[part.eta] = over(Table, self.design.predictor, *self.grid)
        self.normaliser = Across(sp.exp(Entry(part.eta, work.i, self.l)), *self.other)
        self.chance, self.hit = (
            sp.exp(self.eta) / self.normaliser,
            Indicator(relation(sp.Eq, work.observed(part.data), k)),
        )
        self.p = Entry(work.define(over(Table, self.chance, *self.grid), "p", "q", is_statistic=False), work.i, k)
        self.t = Entry(work.define(over(Table, self.hit, *self.grid), "t", "u"), work.i, k)
        self.regularisers = self._regularisers()
        self.loss = -work.total(Across(times(self.t, log(self.p)), *self.classes))
        self.smooth = plus(self.loss, self._for_all_classes([each.smooth for each in self.regularisers]))
        self.penalty = self._for_all_classes(
            [part for each in self.regularisers for part in (each.absolute, each.smooth)]
        )
        self.name = work.name("J", "E")

    def _regularisers(self) -> list:
        """They are worked out, and checked, for the coefficients of one class."""
        whole = {w: self.judge.values[w] for w in self.unknowns}
        self.judge.values |= {w: value[0] for w, value in whole.items()}
        pairs = zip(self.part.terms, self.design.ranges, strict=True)
        found = [regulariser(self.part, term, each, sp.S.One, self.work) for term, each in pairs]
        self.judge.values |= whole
        if any(each.penalty.is_bounded for each in found):
            raise UnsupportedError("the coefficients of a softmax cannot have bounds", self.part.span)
        return found

    def _in_class(self, expr: sp.Basic) -> sp.Basic:
        rows = {w: Entry(w, self.k) for w in self.unknowns}
        return substitute(expr, rows | {Entry(w, self.work.j): Entry(w, self.k, self.work.j) for w in rows})

    def _for_all_classes(self, parts: list[sp.Expr]) -> sp.Expr:
        pairs = (split(sp.Mul(*part.args) if isinstance(part, Times) else part, self.unknowns) for part in parts)
        return plus(*(times(factor, Across(self._in_class(rest), *self.classes)) for factor, rest in pairs))

    def solved(self) -> Solved:
        work, y = self.work, self.work.observed(self.part.data)
        label = call("p", equals(y, self.k), given=(*self.design.covariates, *self.unknowns))
        law = [
            step("softmax_law", equals(label, self.p, self.chance), variable=y, size=self.classes[1]),
            step("class_predictor", equals(self.eta, self.design.predictor)),
        ]
        law += mapped([each for regulariser in self.regularisers for each in regulariser.law], self._in_class)
        solving, score = self._derivatives()
        requires = tuple(each for regulariser in self.regularisers for each in regulariser.requires)
        stage = Minimise(
            self.part, tuple(each.penalty for each in self.regularisers), requires, is_convex=self.is_convex
        )
        loss = Loss("cross entropy", self.loss, self.penalty, strengths_of(self.regularisers))
        estimates = {w.name: work.hat(w) for w in self.unknowns}
        steps = self._objective() + solving
        return Solved(stage, law, steps, estimates, -self.loss, score, "numeric", loss, log_prior=-self.penalty)

    @property
    def is_convex(self) -> bool:
        return all(each.is_convex for each in self.regularisers)

    def _objective(self) -> list[Step]:
        work, label = self.work, call(self.name.name, *self.unknowns)
        product = work.total(ProductAcross(self.p**self.t, *self.classes), kind=Product)
        picked = work.total(Entry(self.p.base, work.i, work.observed(self.part.data)), kind=Product)
        self.judge.equal("the log-likelihood", -self.loss, log(product), log(picked))
        ell = call("ell", *self.unknowns)
        steps = [
            step("one_hot", equals(call("L", *self.unknowns), product), names=equals(self.t, self.hit)),
            step("take_logs", equals(ell, -self.loss)),
            step("to_loss_plain", equals(-ell, self.loss)),
            step("cross_entropy", predictor=call("f", *self.design.covariates), eta=self.eta),
        ]
        if self.penalty == 0:
            return [*steps, step("minimise", equals(label, self.loss), scale="")]
        prior = self._for_all_classes([each.minus_log_prior for each in self.regularisers])
        self.judge.same_up_to_a_constant("the objective", prior, self.penalty, self.unknowns)
        free = [w for w, each in zip(self.unknowns, self.regularisers, strict=True) if not each.law]
        return [
            *steps,
            step(
                "add_minus_log_prior", equals(-log_posterior(*self.unknowns), up_to_a_constant(plus(self.loss, prior)))
            ),
            step("regularised", equals(label, plus(self.loss, self.penalty))),
            *(remark for each in self.regularisers for remark in each.remarks),
            *[step("unpenalised", free=free)] * bool(free),
        ]

    def _derivatives(self) -> tuple[list[Step], dict[str, sp.Expr]]:
        work, judge, error = self.work, self.judge, minus(self.p, self.t)
        opened = minus(self.eta, log(self.normaliser))
        judge.equal("the log of the softmax", *(over(Table, side, *self.grid) for side in (log(self.p), opened)))
        judge.derivative(self.loss, [self.part.eta], over(Table, error, *self.grid))
        rows = [self.design.at_observation(term.source) for term in self.part.terms]
        slopes = {
            w: plus(work.total(times(error, row)), self._in_class(joined([each.gradient])))
            for w, row, each in zip(self.unknowns, rows, self.regularisers, strict=True)
        }
        for w, slope in slopes.items():
            judge.derivative(self.smooth, [w], Table(slope, *self.classes))
        is_kinked = is_constrained(self.regularisers)
        name = work.name(f"{self.name}_0") if is_kinked else self.name
        lines = [equals(Gradient(name, Entry(w, self.k)), slope) for w, slope in slopes.items()]
        chain_rule = equals(Slope(call(f"{self.name}_{work.i}", self.eta), sp.true, self.eta), error)
        smooth = step("smooth_name", name=name, whole=self.name) if is_kinked else ""
        steps = [
            step(
                "softmax_slope",
                chain_rule,
                opened=equals(log(self.p), opened),
                one=equals(Across(self.t, *self.classes), 1),
            ),
            step("softmax_gradient", *lines, smooth=smooth),
        ]
        h, vector = work.name("H"), self.unknowns[0] if len(rows) == 1 else work.name("theta", "beta")
        steps += self._hessian(h, rows, Stacked(*slopes.values()))
        if is_kinked:
            g, curvature = work.name("g"), work.name("h")
            w = next(w for w, each in zip(self.unknowns, self.regularisers, strict=True) if each.l1 != 0)
            place, smooth_part = (self.k, work.j), call(name.name, *self.unknowns)
            first, second = (Slope(smooth_part, sp.true, *[Entry(w, *place)] * order) for order in (1, 2))
            steps.append(
                step("entries_of", g=equals(Entry(g, *place), first), h=equals(Entry(curvature, *place), second))
            )
            steps += optimality(work, self.regularisers, w, g, curvature, [self.k, work.j])
        else:
            steps += [step("one_long_vector", vector=vector, matrix=h), *updates(work, vector, self.name, h)]
        free = [
            Entry(w, self.k)
            for w, each in zip(self.unknowns, self.regularisers, strict=True)
            if each.penalty.smooth == 0 and each.l1 == 0
        ]
        reasons = [step("softmax_convex" if self.is_convex else "not_convex", name=self.name)]
        reasons += [
            step("softmax_shift", free=free, zero=[equals(Across(each, *self.classes), 0) for each in free])
        ] * bool(free)
        steps.append(step("vector_maximum", reasons=reasons + existence(self.regularisers, "cross_entropy")))
        kinks = {
            w: each.l1 * sp.sign(Entry(w, self.k), evaluate=False)
            for w, each in zip(self.unknowns, self.regularisers, strict=True)
        }
        return steps, {w.name: -Table(plus(slope, kinks[w]), *self.classes) for w, slope in slopes.items()}

    def _hessian(self, h: sp.Symbol, rows: list[sp.Expr], gradient: sp.Expr) -> list[Step]:
        work, same = self.work, Indicator(relation(sp.Eq, self.k, self.l))
        row, names = rows[0], []
        if len(rows) > 1:
            row = Entry(work.define(Table(Stacked(*rows), work.i, work.n), "x_tilde", "a"), work.i)
            names = [step("write_names", names=equals(row, Stacked(*rows)))]
        weight = times(self.p, minus(same, Entry(self.p.base, work.i, self.l)))
        extra = self._in_class(block_diagonal([each.hessian for each in self.regularisers]))
        block = plus(work.total(times(weight, outer(row))), times(same, extra))
        blocks = self.judge.of(over(Table, block, self.classes, self.other)).transpose(0, 2, 1, 3)
        widths = np.cumsum([np.size(self.judge.of(w)[0]) for w in self.unknowns])
        by_term = [part.reshape(*blocks.shape[:2], -1) for part in np.split(blocks, widths[:-1], axis=3)]
        self.judge.values[h] = np.concatenate(by_term, axis=2)
        self.judge.derivative(Table(gradient, *self.classes), self.unknowns, h)
        del self.judge.values[h]
        return [step("softmax_hessian", equals(Entry(h, self.k, self.l), block), names=names, k=self.k, l=self.l)]
