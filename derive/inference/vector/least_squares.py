"""A loss that is a sum of squares: the normal equations, with a ridge if a prior adds one."""

import numpy as np
import sympy as sp

from derive.algebra.nodes import Entry, Total
from derive.algebra.notation import Slope, call, chain, equals
from derive.algebra.terms import substitute
from derive.algebra.vector.nodes import (
    Diagonal,
    Gradient,
    Hessian,
    Inverse,
    Pick,
    SquaredNorm,
    Table,
    Transpose,
    Zeros,
    inner,
    minus,
    plus,
    times,
)
from derive.errors import UnsupportedError
from derive.inference.steps import Step, step
from derive.inference.vector.design import block_diagonal, joined
from derive.inference.vector.penalties import Regulariser
from derive.inference.vector.regression import Objective
from derive.inference.vector.sparsity import constrained, is_constrained
from derive.model.vector.roles import bare

TWO = sp.Integer(2)


def is_least_squares(objective: Objective) -> bool:
    quadratic = (each.penalty.smooth == 0 or each.ridge != 0 for each in objective.regularisers)
    return bool(objective.point.squares) and all(quadratic)


class LeastSquares:
    def __init__(self, objective: Objective) -> None:
        self.objective, self.design, self.work, self.judge = (
            objective,
            objective.design,
            objective.work,
            objective.judge,
        )
        assert objective.point.squares is not None
        self.weight, target = objective.point.squares
        self.target, self.naming = target - self.design.offset, []
        self.y = self._vector(self.target, "z", "t")
        self.weights: list[sp.Expr] = []
        if self.weight != 1:
            self.weights = [self.work.define(Diagonal(bare(self.weight)), "V", "D")]
            self.naming.append(equals(self.weights[0], Diagonal(self.weight)))
        self.estimates: dict[str, sp.Expr] = {}

    def _vector(self, formula: sp.Expr, *wishes: str) -> sp.Symbol:
        if isinstance(formula, Entry):
            return formula.base
        name = self.work.define(Table(formula, self.work.i, self.work.n), *wishes)
        self.naming.append(equals(Entry(name, self.work.i), formula))
        return name

    def steps(self) -> list[Step]:
        terms, regularisers = self.objective.part.terms, self.objective.regularisers
        is_free = not regularisers[0].law and not is_constrained(regularisers[:1])
        if len(terms) == 2 and terms[0].source == 1 and is_free:
            return self._with_a_free_intercept()
        matrix, vector, naming = self.design.stacked
        steps = self._solve(matrix, self.y, vector, regularisers, naming, {})
        if len(terms) > 1 and self.estimates:
            formula = self.estimates.pop(vector.name)
            self.estimates = _split(formula, self.objective)
        return steps

    def _with_a_free_intercept(self) -> list[Step]:
        """The best intercept centres the data, and leaves the same problem without one."""
        work, objective, (b, w) = self.work, self.objective, self.design.unknowns
        x, y, weight = work.observed(objective.part.terms[1].source.name), Entry(self.y, work.i), self.weight
        share = 1 / (work.n if weight == 1 else Total(weight, work.i, work.n))
        averages = [times(share, Total(times(weight, each), work.i, work.n)) for each in (x, y)]
        x_bar, y_bar = (work.define(value, f"{each.base}_bar") for value, each in zip(averages, (x, y), strict=True))
        slope = times(-TWO, Total(times(weight, plus(y, -b, -inner(w, x))), work.i, work.n))
        best = minus(y_bar, inner(w, x_bar))
        self.judge.derivative(objective.smooth, [b], slope)
        self.judge.stationary(slope, {b: best})
        matrix = work.define(Table(minus(x, x_bar), work.i, work.n), f"{x.base.name.capitalize()}_c", "C")
        centred = work.define(Table(minus(y, y_bar), work.i, work.n), f"{y.base}_c", "u")
        line = chain(equals(Slope(objective.label, sp.true, b), slope, 0), "=>", equals(b, best))
        means = [equals(x_bar, averages[0]), equals(y_bar, averages[1])]
        steps = [step("intercept", line, b=b, w=w, names=[*self.naming, *means])]
        naming = [
            step(
                "centred_design",
                matrix=matrix,
                rows=Transpose(minus(x, x_bar)),
                vector=centred,
                entries=minus(y, y_bar),
                b=b,
            )
        ]
        self.naming, proof = [], self._solve(matrix, centred, w, objective.regularisers[1:], naming, {b: best})
        intercept = substitute(best, {w: work.hat(w)})
        self.estimates = {b.name: intercept, **self.estimates}
        work.hat(b, intercept)
        at = next((at for at, each in enumerate(proof) if each.rule == "vector_maximum"), len(proof))
        return [*steps, *proof[:at], step("intercept_back", work.boxed(b, (), intercept)), *proof[at:]]

    def _solve(
        self, x: sp.Expr, y: sp.Expr, w: sp.Symbol, regularisers: list[Regulariser], naming: list[Step], put: dict
    ) -> list[Step]:
        objective, work, judge, weights = self.objective, self.work, self.judge, self.weights
        unknowns = [u for u in self.design.unknowns if u not in put]
        residual = minus(y, times(x, w))
        fit = inner(residual, *weights, residual) if weights else SquaredNorm(residual)
        smooth = plus(fit, *(each.smooth for each in regularisers))
        judge.equal(
            "the matrix form", smooth, objective.smooth, at={name: judge.of(value) for name, value in put.items()}
        )
        gram, moment = inner(x, *weights, x), inner(x, *weights, y)
        opened = plus(inner(y, *weights, y), -times(TWO, inner(w, moment)), inner(w, gram, w))
        judge.equal("the square multiplied out", fit, opened)
        penalty = joined([each.gradient for each in regularisers])
        gradient = plus(-times(TWO, inner(x, *weights, residual)), penalty)
        raw = plus(-times(TWO, moment), times(TWO, gram, w), penalty)
        ridge = block_diagonal([each.ridge or each.hessian for each in regularisers])
        system = plus(gram, ridge)
        judge.derivative(smooth, unknowns, gradient)
        judge.equal("the gradient", gradient, raw)
        judge.derivative(gradient, unknowns, times(TWO, system))
        label = call(objective.name.name, w)
        names = step("write_names", names=self.naming) if self.naming else ""
        steps = [step("matrix_form", equals(label, plus(fit, objective.penalty)), naming=naming, names=names)]
        if is_constrained(regularisers):
            return steps + constrained(
                objective.work, regularisers, w, gradient, times(TWO, system), True, objective.name
            )
        pull = joined(
            [
                each.pull or (Zeros(*r[1:]) if r else sp.S.Zero)
                for each, r in zip(regularisers, self.design.ranges[len(put) :], strict=True)
            ]
        )
        estimate = times(Inverse(system), plus(moment, pull))
        self._check_root(gradient, estimate, unknowns)
        self.estimates[w.name] = estimate
        work.hat(w, estimate)
        a, v = sp.Symbol("a"), work.index("v", "u")
        rules = [
            equals(Gradient(inner(w, a), w), a),
            equals(Gradient(inner(w, sp.Symbol("A"), w), w), times(TWO, sp.Symbol("A"), w)),
        ]
        is_definite = all(each.ridge != 0 for each in regularisers)
        square = chain(
            equals(
                inner(v, gram, v), inner(times(x, v), *weights, times(x, v)) if weights else SquaredNorm(times(x, v))
            ),
            ">=",
            0,
        )
        return [
            *steps,
            step("multiply_out", equals(label, plus(opened, objective.penalty))),
            step("quadratic_gradient", equals(Gradient(label, w), raw), rules=rules, matrix=sp.Symbol("A")),
            step("normal_equations", equals(times(system, w), plus(moment, pull))),
            step("plain_line", work.boxed(w, (), estimate)),
            step(
                "vector_maximum",
                reasons=[
                    step(
                        "squares_convex",
                        hessian=equals(Hessian(label, w), times(TWO, system)),
                        square=square,
                        name=objective.name,
                    ),
                    step(
                        "ridge_definite" if is_definite else "needs_rank" if ridge == 0 else "needs_free_rank",
                        matrix=x,
                        gram=gram,
                    ),
                ],
            ),
        ]

    def _check_root(self, gradient: sp.Expr, estimate: sp.Expr, unknowns: list[sp.Symbol]) -> None:
        found = {unknowns[0].name: estimate} if len(unknowns) == 1 else _split(estimate, self.objective)
        if np.linalg.cond(self.judge.of(estimate.args[0].args[0])) < 1e10:
            self.judge.stationary(gradient, {sp.Symbol(name): value for name, value in found.items()})
        else:
            raise UnsupportedError(
                "the terms of this predictor are collinear for all data",
                self.objective.part.span,
                "an intercept for each group replaces the common one",
            )


def _split(formula: sp.Expr, objective: Objective) -> dict[str, sp.Expr]:
    """Each term's entries of the stacked estimate."""
    parts, start = {}, sp.S.Zero
    for name, each in zip(objective.design.unknowns, objective.design.ranges, strict=True):
        parts[name.name] = Table(Pick(formula, start + each[0]), *each) if each else Pick(formula, start + 1)
        start += each[1] if each else 1
    return parts
