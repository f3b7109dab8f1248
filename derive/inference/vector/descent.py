"""Any other loss: its gradient and Hessian by the chain rule, and the updates that use them."""

import sympy as sp

from derive.algebra.calculus import derivative
from derive.algebra.nodes import Entry, Total
from derive.algebra.notation import Slope, call, chain, equals
from derive.algebra.terms import find, size
from derive.algebra.vector.nodes import Diagonal, Gradient, Hessian, Inverse, Table, inner, minus, outer, plus, times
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
        steps += _descent(objective)
    closing, others = objective.the_rest()
    steps += closing + [step("exact_fit")] * bool(closing and objective.point.squares)
    kinds = {"closed" if is_closed else "numeric", objective.rest.kind if objective.rest else "closed"}
    kind = next(each for each in ("none", "numeric", "closed") if each in kinds)
    ell, derivations = objective.in_full(objective.log_likelihood), [objective.rest] * bool(objective.rest)
    return Solved(
        stage, objective.law(), steps, estimates | others, ell, _score(objective), kind, objective.loss(), derivations
    )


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


def _descent(objective: Objective) -> list[Step]:
    work, judge, facts, eta = objective.work, objective.judge, objective.model.facts, objective.part.eta
    x, w, naming = objective.design.stacked
    unknowns, regularisers, name = objective.design.unknowns, objective.regularisers, objective.name
    first = slope_of(objective.point.loss, eta, facts)
    slope, curvature = objective.shown(first), objective.shown(slope_of(first, eta, facts))
    row = Entry(x, work.i) if len(unknowns) > 1 else objective.design.covariates[0]
    row = (
        Entry(work.define(Table(row, work.i, work.n), "x_tilde", "a", is_statistic=False), work.i)
        if len(unknowns) > 1
        else row
    )
    short = (
        slope
        if size(slope) <= SHORT
        else Entry(work.define(Table(slope, work.i, work.n), "r", "e", is_statistic=False), work.i)
    )
    penalty = joined([each.gradient for each in regularisers])
    summed, gradient = plus(Total(times(short, row), work.i, work.n), penalty), plus(inner(x, bare(short)), penalty)
    judge.derivative(objective.smooth, unknowns, gradient)
    judge.equal("the gradient as a sum", gradient, summed)
    each_loss = call(f"{name}_{work.i}", objective.eta)
    steps = [
        step(
            "chain_rule",
            equals(Slope(each_loss, sp.true, objective.eta), slope, short),
            loss=each_loss.args[0],
            links=_link_rules(objective),
        )
    ]
    predictor = equals(objective.eta, plus(inner(w, row), objective.design.offset))
    if find(objective.point.loss, sp.Abs):
        line = equals(Gradient(name, w), summed, gradient)
        reason = step("convex_with_kinks" if objective.is_convex else "not_convex", name=name)
        return [
            *steps,
            step("gradient_by_rows", line, naming=naming, predictor=predictor),
            *_others(objective),
            step("kinked_loss"),
            step("vector_maximum", reasons=[reason]),
        ]
    s = Entry(work.define(Table(curvature, work.i, work.n), "s", "h", is_statistic=False), work.i)
    weights = work.define(Diagonal(s.base), s.base.name.upper(), "D", is_statistic=False)
    extra = block_diagonal([each.hessian for each in regularisers])
    hessian, by_rows = plus(inner(x, weights, x), extra), plus(Total(times(s, outer(row)), work.i, work.n), extra)
    judge.derivative(gradient, unknowns, hessian)
    judge.equal("the Hessian as a sum", hessian, by_rows)
    second = step("second_derivative", equals(s, Slope(each_loss, sp.true, objective.eta, objective.eta), curvature))
    diagonal = equals(weights, Diagonal(s))
    if is_constrained(regularisers):
        steps += [second, step("rows_for_smooth_part", naming=naming, predictor=predictor, diagonal=diagonal)]
        return (
            steps
            + _others(objective)
            + constrained(work, regularisers, w, gradient, hessian, objective.is_convex, name)
        )
    h, v = work.name("H"), work.index("v", "u")
    square = chain(Total(times(s, inner(row, v) ** 2), work.i, work.n), ">=", 0)
    proof = step(
        "convex_by_rows", sign=chain(s, ">=", 0), square=equals(inner(v, inner(x, weights, x), v), square), name=name
    )
    return [
        *steps,
        step("gradient_by_rows", equals(Gradient(name, w), summed, gradient), naming=naming, predictor=predictor),
        *_others(objective),
        second,
        step("hessian_by_rows", equals(h, Hessian(name, w), by_rows, hessian), diagonal=diagonal),
        *updates(work, w, name, h),
        *[step("newton_for_all", others=objective.point.others)] * bool(objective.point.others),
        step(
            "vector_maximum",
            reasons=[
                proof if objective.is_convex else step("not_convex", name=name),
                *existence(objective.regularisers, objective.loss_name),
            ],
        ),
    ]


def _link_rules(objective: Objective) -> list[Step]:
    eta = objective.part.eta
    slopes = ((objective.shown(link), objective.shown(derivative(link, eta))) for link in objective.means)
    return [
        step(
            "link_slope",
            identity=equals(Slope(call(str(mean.base) + f"_{objective.work.i}", eta), sp.true, objective.eta), slope),
        )
        for mean, slope in slopes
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
