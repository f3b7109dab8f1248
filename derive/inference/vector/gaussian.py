"""Multivariate normal data: first the mean, for any covariance, and then the covariance, by way of its inverse."""

from dataclasses import replace

import numpy as np
import sympy as sp

from derive.algebra.nodes import Entry, Group, Product, log
from derive.algebra.notation import call, chain, equals
from derive.algebra.terms import substitute
from derive.algebra.vector.nodes import (
    Across,
    Determinant,
    Gradient,
    Identity,
    Inverse,
    LogDeterminant,
    Ones,
    Pick,
    Table,
    Trace,
    entry,
    inner,
    minus,
    outer,
    over,
    plus,
    times,
)
from derive.inference.claims import Holds, SameRoots
from derive.inference.points import At, Difference, at_values
from derive.inference.steps import Step, step
from derive.inference.vector.working import Solved, VectorWorking, log_posterior, up_to_a_constant
from derive.model.vector.parts import Gaussian, NormalPrior, VectorModel

HALF, TWO_PI, ELL = sp.S.Half, Group(2 * sp.pi), sp.Symbol("ell")


def solve_gaussian(part: Gaussian, work: VectorWorking) -> Solved:
    return _Gaussian(part, work).solved()


def quadratic_form(vector: sp.Expr, matrix: sp.Expr) -> sp.Expr:
    return inner(vector, matrix, vector)


def centre_of(prior: NormalPrior, size: sp.Expr, model: VectorModel) -> sp.Expr:
    """The prior's mean as a vector."""
    is_vector = any(model.inputs[name.name].ranks[0] == 1 for name in prior.mean.free_symbols)
    return prior.mean if is_vector else times(prior.mean, Ones(size))


def normal_prior_law(
    prior: NormalPrior, variable: sp.Expr, size: sp.Expr, model: VectorModel
) -> tuple[Step, sp.Expr, sp.Expr]:
    """The line that states the prior, its precision matrix, and its exponent."""
    precision = Inverse(prior.covariance) if prior.is_matrix else times(1 / prior.covariance, Identity(size))
    gap = minus(variable, centre_of(prior, size, model))
    exponent = (
        times(-HALF, quadratic_form(gap, precision))
        if prior.is_matrix
        else times(-HALF / prior.covariance, inner(gap, gap))
    )
    line = chain(call("p", variable), "propto", sp.exp(exponent, evaluate=False))
    density = sp.exp(times(-HALF, quadratic_form(gap, precision)), evaluate=False)
    claim = Holds(line, {call("p", variable): density}, unknowns=[variable])
    return step("normal_vector_prior", claim, variable=variable), precision, exponent


class _Gaussian:
    def __init__(self, part: Gaussian, work: VectorWorking) -> None:
        self.part, self.work = part, work
        self.d, self.x = work.columns(part.data, "d", "m")[1], work.observed(part.data)
        self.mean, self.covariance, self.naming = part.mean, part.covariance, []
        for role, wish, unit in (("mean", "mu", Ones), ("covariance", "Sigma", Identity)):
            if role in part.fixed:
                value = times(part.fixed[role], unit(self.d))
                name = work.define(value, wish, is_statistic=False)
                setattr(self, role, replace(getattr(part, role), name=name.name))
                self.naming.append(Holds(equals(name, value)))
        self.mu, self.sigma = sp.Symbol(self.mean.name), sp.Symbol(self.covariance.name)
        self.unknowns = [sp.Symbol(each.name) for each in (self.mean, self.covariance) if each.sought]
        self.gap = minus(self.x, work.at_observation(self.mean))
        self.distance = quadratic_form(self.gap, Inverse(work.at_observation(self.covariance)))
        self.estimates: dict[str, sp.Expr] = {}
        self.score: dict[str, sp.Expr] = {}
        self.log_prior = sp.S.Zero
        self.reasons = [step("concave_in_mean", mu=self.mu, sigma=self.sigma)] if self.mean.sought else []

    def solved(self) -> Solved:
        work, spread = self.work, self.work.at_observation(self.covariance)
        density = times(
            1 / sp.sqrt(times(TWO_PI**self.d, Determinant(spread))), sp.exp(times(-HALF, self.distance), evaluate=False)
        )
        mass = call("p", self.x, given=(*map(work.observed, self.mean.by), self.mu, self.sigma))
        law = [
            step(
                "gaussian_law",
                Holds(equals(mass, density), {mass: density}),
                variable=self.x,
                size=self.d,
                sigma=spread,
            )
        ]
        if self.naming:
            law.append(step("here", values=self.naming))
        if self.part.prior:
            law.append(normal_prior_law(self.part.prior, work.in_cell(self.mean), self.d, work.model)[0])
        volume = (
            times(-HALF, work.total(LogDeterminant(spread)))
            if self.covariance.by
            else times(-work.n / 2, LogDeterminant(spread))
        )
        self.ell = plus(times(-work.n * self.d / 2, log(2 * sp.pi)), volume, times(-HALF, work.total(self.distance)))
        likelihood, label = call("L", *self.unknowns), call("ell", *self.unknowns)
        product = equals(likelihood, work.total(mass, kind=Product))
        its_log = Holds(equals(label, self.ell), {label: work.total(log(density))})
        work.unshown.append(its_log)  # without unknowns, the part has no steps
        steps = [
            step("vector_likelihood", Holds(product, {likelihood: work.total(density, kind=Product), mass: density})),
            step("take_logs", its_log),
        ]
        steps += self._mean() if self.mean.sought else []
        steps += self._covariance() if self.covariance.sought else []
        steps.append(step("vector_maximum", reasons=self.reasons))
        steps = steps if self.unknowns else []
        return Solved(self.part, law, steps, self.estimates, self.ell, self.score, log_prior=self.log_prior)

    def _mean(self) -> list[Step]:
        work, by = self.work, self.mean.by
        mu, precision = work.in_cell(self.mean), Inverse(work.in_cell(self.covariance))
        groups, indices = work.groups(by), getattr(mu, "indices", ())
        count, counting = work.group_size(by)
        average = times(1 / count, work.total(self.x, by))
        x_bar = entry(work.define(over(Table, average, *groups), f"{self.part.data}_bar"), *indices)
        raw = times(precision, work.total(minus(self.x, mu), by))
        slope = times(count, precision, minus(x_bar, mu))
        line = Holds(equals(Gradient(ELL, mu), raw, slope), {ELL: self.ell})
        names = [*counting, Holds(equals(x_bar, average))]
        steps = [step("mean_gradient", line, mu=mu, names=names, only=step("only_its_group", mu=mu) if by else "")]
        if self.part.prior:
            slope, estimate, solving = self._with_prior(self.part.prior, mu, slope, times(count, precision), x_bar)
        else:
            estimate = x_bar
            solving = [step("mean_root", work.root(self.mu, indices, slope, x_bar, average), sigma=precision.args[0])]
        self.estimates[self.mu.name] = over(Table, estimate, *groups)
        self.score[self.mu.name] = over(Table, slope, *groups)
        work.hat(self.mu, self.estimates[self.mu.name])
        return steps + solving

    def _with_prior(
        self, prior: NormalPrior, mu: sp.Expr, slope: sp.Expr, weight: sp.Expr, x_bar: sp.Expr
    ) -> tuple[sp.Expr, sp.Expr, list[Step]]:
        work, groups = self.work, self.work.groups(self.mean.by)
        _, precision, exponent = normal_prior_law(prior, mu, self.d, work.model)
        centre, pull = centre_of(prior, self.d, work.model), precision if prior.is_matrix else 1 / prior.covariance
        self.log_prior = log_prior = -over(Across, -exponent, *groups)
        slope = minus(slope, times(pull, minus(mu, centre)))
        left, right = plus(weight, precision), plus(times(weight, x_bar), times(pull, centre))
        estimate, label, ell = times(Inverse(left), right), log_posterior(self.mu), call("ell", self.mu)
        meanings = {label: plus(self.ell, log_prior), ell: self.ell}
        added = Holds(equals(label, up_to_a_constant(plus(ell, log_prior))), meanings, unknowns=[self.mu])
        steps = [
            step("add_vector_prior", added),
            step("its_gradient", Holds(equals(Gradient(label, mu), slope), meanings)),
            step("collect_vector", SameRoots(equals(times(left, mu), right), function=slope), variable=mu),
            step("plain_line", work.root(self.mu, getattr(mu, "indices", ()), slope, estimate)),
            step("precision_weighted", precision=left),
        ]
        return slope, estimate, steps

    def _covariance(self) -> list[Step]:
        work, by = self.work, self.covariance.by
        groups, sigma = work.groups(by), work.in_cell(self.covariance)
        indices, count = getattr(sigma, "indices", ()), work.group_size(by)[0]
        centre = (work.in_cell if by else work.at_observation)(self.mean)
        hats = {self.mu: work.hat(self.mu)} if self.mean.sought else {}
        products = work.total(outer(minus(self.x, substitute(centre, hats))), by)
        scatter = entry(work.define(over(Table, products, *groups), "S", "A"), *indices)
        name = work.name("Lambda", "P")
        work.points.values[name] = np.linalg.inv(work.points.of(self.sigma))
        inverse = entry(name, *indices)
        each = plus(times(count / 2, LogDeterminant(inverse)), times(-HALF, Trace(times(inverse, scatter))))
        slope = plus(times(count / 2, Inverse(inverse)), times(-HALF, scatter))
        profile = over(Across, each, *groups)
        self.estimates[self.sigma.name] = estimate = over(Table, times(1 / count, scatter), *groups)
        score = self._score(sigma, count, work.total(outer(self.gap), by))
        self.score[self.sigma.name] = over(Table, score, *groups)
        for row, column in ((sp.S.One, sp.S.One), (sp.S.One, sp.Integer(2))):
            change = Difference(self.ell, Entry(self.sigma, *indices, row, column))
            work.unshown.append(Holds(equals(change, Pick(Pick(score, row), column))))
        work.hat(self.sigma, estimate)
        self.reasons += [step("concave_in_precision", inverse=inverse, scatter=scatter, size=self.d)]
        a = sp.Symbol("a")
        rules = [
            Holds(equals(Gradient(LogDeterminant(inverse), inverse), Inverse(inverse))),
            Holds(equals(Gradient(Trace(times(inverse, scatter)), inverse), scatter)),
        ]
        put = step("put_in_mean", value=equals(self.mu, hats[self.mu])) if hats else ""
        in_precision = At(at_values(self.ell, hats), self.sigma, Inverse(name))
        sides = times(1 / count, scatter), times(1 / count, products)
        return [
            step(
                "scatter", Holds(equals(scatter, products)), put=put, precision=Holds(equals(inverse, Inverse(sigma)))
            ),
            step(
                "trace_trick",
                Holds(equals(ELL, up_to_a_constant(profile)), {ELL: in_precision}, unknowns=[name]),
                identity=Holds(equals(quadratic_form(a, inverse), Trace(times(inverse, outer(a)))), {a: self.x}),
                sign=Holds(equals(LogDeterminant(sigma), -LogDeterminant(inverse))),
            ),
            step("matrix_gradient", Holds(equals(Gradient(ELL, inverse), slope), {ELL: profile}), rules=rules),
            step(
                "covariance_root",
                work.root(self.sigma, indices, At(slope, inverse, Inverse(sigma)), *sides),
                inverse=Holds(equals(Inverse(inverse), sigma)),
            ),
        ]

    def _score(self, sigma: sp.Expr, count: sp.Expr, scatter: sp.Expr) -> sp.Expr:
        return times(HALF, Inverse(sigma), minus(scatter, times(count, sigma)), Inverse(sigma))
