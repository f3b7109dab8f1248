"""Any other loss: its gradient and Hessian by the chain rule, and the updates that use them."""

import sympy as sp

from derive.algebra.calculus import derivative
from derive.algebra.nodes import Entry, Total
from derive.algebra.notation import Slope, call, chain, equals
from derive.algebra.terms import find, size, substitute
from derive.algebra.vector.nodes import (
    Diagonal,
    Gradient,
    Hessian,
    Inverse,
    Table,
    Transpose,
    inner,
    minus,
    outer,
    plus,
    times,
)
from derive.inference.steps import Step, step
from derive.inference.vector.design import block_diagonal, joined
from derive.inference.vector.least_squares import LeastSquares, is_least_squares
from derive.inference.vector.losses import slope_of
from derive.inference.vector.regression import Objective
from derive.inference.vector.sparsity import constrained, is_constrained
from derive.inference.vector.working import Solved, VectorWorking
from derive.model.vector.parts import Regression
from derive.model.vector.roles import bare

SHORT = 3  # a slope with more names in it than this is given a name of its own


def solve_regression(part: Regression, work: VectorWorking) -> Solved:
    objective = Objective(part, work)
    steps, stage = objective.steps(), objective.stage()
    estimates = {name.name: work.hat(name) for name in objective.design.unknowns}
    is_closed = is_least_squares(objective) and not is_constrained(objective.regularisers)
    if is_least_squares(objective):
        steps += (solver := LeastSquares(objective)).steps()
        estimates |= solver.estimates
    else:
        steps += _Descent(objective).steps()
    closing, others = objective.the_rest()
    steps += closing + [step("exact_fit")] * bool(closing and objective.point.squares)
    kinds = {"closed" if is_closed else "numeric", objective.rest.kind if objective.rest else "closed"}
    kind = next(each for each in ("none", "numeric", "closed") if each in kinds)
    ell, derivations = objective.in_full(objective.log_likelihood), [objective.rest] * bool(objective.rest)
    found = estimates | others, ell, _score(objective), kind, objective.loss(), derivations
    return Solved(stage, objective.law(), steps, *found, objective.in_full(-objective.minus_log_prior))


def _score(objective: Objective) -> dict[str, sp.Expr]:
    """The gradient of the log-likelihood or log-posterior, away from the kinks."""
    work, model, point, score = objective.work, objective.model, objective.point, {}
    slopes = Table(objective.shown(slope_of(point.log_density, objective.part.eta, model.facts)), work.i, work.n)
    for w, block, each in zip(
        objective.design.unknowns, objective.design.blocks[0], objective.regularisers, strict=True
    ):
        prior = plus(joined([each.gradient]), bare(each.l1) * sp.sign(w, evaluate=False))
        score[w.name] = objective.in_full(minus(inner(block, slopes), times(point.scale, prior)))
    for unknown in (u for u in model.sought if u != objective.part.eta):
        prior = sp.Add(*(derivative(law.density, unknown) / law.density for law in model.priors))
        slope = Total(objective.shown(derivative(point.log_density, unknown)), work.i, work.n) + prior
        score[model.own(unknown).name] = objective.in_full(slope * model.pace(unknown))
    return score


class _Descent:
    def __init__(self, objective: Objective) -> None:
        self.objective, self.work, self.judge, self.name = objective, objective.work, objective.judge, objective.name
        self.x, self.w, self.naming = objective.design.stacked
        self.unknowns, self.regularisers = objective.design.unknowns, objective.regularisers
        self.first = slope_of(objective.point.loss, objective.part.eta, objective.model.facts)
        self.each_loss = call(f"{self.name}_{self.work.i}", objective.eta)
        self.row = objective.design.covariates[0]
        if len(self.unknowns) > 1:
            self.row = self._named(Entry(self.x, self.work.i), "x_tilde", "a")
            self.naming = [*self.naming, step("its_rows", rows=Transpose(self.row))]
        self.predictor = equals(objective.eta, plus(inner(self.w, self.row), objective.design.offset))

    def _named(self, formula: sp.Expr, *wishes: str) -> sp.Expr:
        work = self.work
        return Entry(work.define(Table(formula, work.i, work.n), *wishes, is_statistic=False), work.i)

    def steps(self) -> list[Step]:
        objective, work = self.objective, self.work
        slope, opening = self._slope()
        penalty = joined([each.gradient for each in self.regularisers])
        summed, gradient = plus(work.total(times(slope, self.row)), penalty), plus(inner(self.x, bare(slope)), penalty)
        self.judge.derivative(objective.smooth, self.unknowns, gradient)
        self.judge.equal("the gradient as a sum", gradient, summed)
        is_kinked = is_constrained(self.regularisers)
        line = equals(Gradient(self.name, self.w), summed, gradient)
        rule, lines = ("rows_for_smooth_part", ()) if is_kinked else ("gradient_by_rows", (line,))
        steps = [opening, step(rule, *lines, naming=self.naming, predictor=self.predictor), *_others(objective)]
        if find(objective.point.loss, sp.Abs):
            reason = step("convex_with_kinks" if objective.is_convex else "not_convex", name=self.name)
            return [*steps, step("kinked_loss"), step("vector_maximum", reasons=[reason])]
        return steps + self._second_order(gradient, is_kinked)

    def _slope(self) -> tuple[sp.Expr, Step]:
        """The derivative of one loss in its predictor; first through the link, where the loss holds only that."""
        objective, work = self.objective, self.work
        slope, loss = objective.shown(self.first), objective.shown(objective.point.loss)
        short = slope if size(slope) <= SHORT else self._named(slope, "r", "e")
        links, through = [], []
        for link in objective.means:
            mean, inner_slope, z = (
                objective.shown(link),
                objective.shown(derivative(link, objective.part.eta)),
                sp.Dummy(),
            )
            rate = Slope(call(f"{mean.base}_{work.i}", objective.eta), sp.true, objective.eta)
            links.append(step("link_slope", identity=equals(rate, inner_slope)))
            if objective.eta not in find(loss, Entry):
                through.append(times(substitute(derivative(substitute(loss, {mean: z}), z), {z: mean}), inner_slope))
        self.judge.equal("the chain rule", *(Table(side, work.i, work.n) for side in (slope, *through)))
        line = equals(*[short] * (short != slope), Slope(self.each_loss, sp.true, objective.eta), *through, slope)
        return short, step("chain_rule", line, loss=self.each_loss.args[0], links=links)

    def _second_order(self, gradient: sp.Expr, is_kinked: bool) -> list[Step]:
        objective, work, name, x, w = self.objective, self.work, self.name, self.x, self.w
        curvature = objective.shown(slope_of(self.first, objective.part.eta, objective.model.facts))
        s = self._named(curvature, "s", "u")
        weights = work.define(Diagonal(s.base), s.base.name.upper(), "D", is_statistic=False)
        extra = block_diagonal([each.hessian for each in self.regularisers])
        hessian, by_rows = plus(inner(x, weights, x), extra), plus(work.total(times(s, outer(self.row))), extra)
        self.judge.derivative(gradient, self.unknowns, hessian)
        self.judge.equal("the Hessian as a sum", hessian, by_rows)
        second = step("second_derivative", equals(s, Slope(self.each_loss, sp.true, *[objective.eta] * 2), curvature))
        diagonal = equals(weights, Diagonal(s))
        if is_kinked:
            solving = constrained(work, self.regularisers, w, gradient, hessian, objective.is_convex, name)
            return [second, step("write_names", names=diagonal), *solving]
        h, v = work.name("H"), work.index("v", "u")
        square = chain(inner(v, inner(x, weights, x), v), "=", work.total(times(s, inner(self.row, v) ** 2)), ">=", 0)
        proof = step("convex_by_rows", sign=chain(s, ">=", 0), square=square, name=name)
        reasons = [proof if objective.is_convex else step("not_convex", name=name)]
        return [
            second,
            step("hessian_by_rows", equals(h, Hessian(name, w), by_rows, hessian), diagonal=diagonal),
            *updates(work, w, name, h),
            *[step("newton_for_all", others=objective.point.others)] * bool(objective.point.others),
            step("vector_maximum", reasons=reasons + existence(self.regularisers, objective.loss_name)),
        ]


def _others(objective: Objective) -> list[Step]:
    work, lines = objective.work, []
    for unknown in objective.point.others:
        slope = plus(derivative(objective.data_term, unknown), derivative(objective.other_priors, unknown))
        work.judge.derivative(objective.smooth, [unknown], slope)
        lines.append(equals(Slope(objective.label, sp.true, unknown), slope))
    return [step("other_slopes", *lines)] * bool(lines)


def updates(work: VectorWorking, w: sp.Expr, name: sp.Symbol, hessian: sp.Symbol) -> list[Step]:
    rate, gradient = work.index("alpha", "gamma", "epsilon"), Gradient(name, w)
    return [
        step("gradient_descent", chain(w, "<-", minus(w, times(rate, gradient))), rate=rate),
        step("newton_update", chain(w, "<-", minus(w, times(Inverse(hessian), gradient))), name=name),
    ]


def existence(regularisers: list, loss_name: str) -> list[Step]:
    if all(each.ridge != 0 for each in regularisers):
        return [step("ridge_has_minimum")]
    is_penalised = any(each.law for each in regularisers)
    if loss_name == "cross_entropy":
        return [step("needs_every_class" if is_penalised else "needs_overlap")]
    return [step("needs_a_minimum")]
