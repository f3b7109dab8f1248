"""A loss that is a sum of squares: the normal equations, with a ridge if a prior adds one."""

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
    Stacked,
    Table,
    Transpose,
    Zeros,
    inner,
    minus,
    plus,
    times,
)
from derive.errors import UnsupportedError
from derive.inference.claims import Holds, SameRoots, Solves
from derive.inference.points import At, at_values
from derive.inference.steps import Step, step
from derive.inference.vector.design import block_diagonal, diagonal_of, is_singular, joined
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
        self.objective, self.design, self.work = objective, objective.design, objective.work
        assert objective.point.squares is not None
        self.weight, target = objective.point.squares
        self.target, self.naming = target - self.design.offset, list[Holds]()
        self.y = self._vector(self.target, "z", "t")
        self.weights: list[sp.Expr] = []
        if self.weight != 1:
            self.weights = [self.work.define(Diagonal(bare(self.weight)), "V", "D")]
            self.naming.append(diagonal_of(self.weights[0], self.weight, self.work))
        self.estimates: dict[str, sp.Expr] = {}

    def _vector(self, formula: sp.Expr, *wishes: str) -> sp.Symbol:
        if isinstance(formula, Entry):
            return formula.base
        name = self.work.define(Table(formula, self.work.i, self.work.n), *wishes)
        self.naming.append(Holds(equals(Entry(name, self.work.i), formula)))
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
            self.work.unshown.append(Holds(equals(Stacked(*self.estimates.values()), formula)))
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
        matrix = work.define(Table(minus(x, x_bar), work.i, work.n), f"{x.base.name.capitalize()}_c", "C")
        centred = work.define(Table(minus(y, y_bar), work.i, work.n), f"{y.base}_c", "u")
        line = chain(equals(Slope(objective.label, sp.true, b), slope, 0), "=>", equals(b, best))
        means = [Holds(equals(x_bar, averages[0])), Holds(equals(y_bar, averages[1]))]
        steps = [
            step("intercept", Solves(line, {objective.label: objective.total}), b=b, w=w, names=[*self.naming, *means])
        ]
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
        return [
            *steps,
            *proof[:at],
            step("intercept_back", work.result(b, (), intercept, At(best, w, work.hat(w)))),
            *proof[at:],
        ]

    def _solve(
        self, x: sp.Expr, y: sp.Expr, w: sp.Symbol, regularisers: list[Regulariser], naming: list[Step], put: dict
    ) -> list[Step]:
        objective, work, weights = self.objective, self.work, self.weights
        residual = minus(y, times(x, w))
        fit = inner(residual, *weights, residual) if weights else SquaredNorm(residual)
        smooth = plus(fit, *(each.smooth for each in regularisers))
        gram, moment = inner(x, *weights, x), inner(x, *weights, y)
        opened = plus(inner(y, *weights, y), -times(TWO, inner(w, moment)), inner(w, gram, w))
        penalty = joined([each.gradient for each in regularisers])
        system = plus(gram, block_diagonal([each.ridge or each.hessian for each in regularisers]))
        label = call(objective.name.name, w)
        its_value = {label: at_values(objective.total, put)}
        names = step("write_names", names=self.naming) if self.naming else ""
        in_matrices = Holds(equals(label, plus(fit, objective.penalty)), its_value)
        steps = [step("matrix_form", in_matrices, naming=naming, names=names)]
        if is_constrained(regularisers):
            gradient = plus(-times(TWO, inner(x, *weights, residual)), penalty)
            return steps + constrained(
                work, regularisers, w, (smooth, gradient, times(TWO, system)), True, objective.name
            )
        if is_singular(work.points.of(system)):
            problem = "the terms of this predictor are collinear on every sample that was tried"
            raise UnsupportedError(problem, objective.part.span, "an intercept for each group replaces the common one")
        ranges = self.design.ranges[len(put) :]
        pulls = [each.pull or (Zeros(*r[1:]) if r else sp.S.Zero) for each, r in zip(regularisers, ranges, strict=True)]
        right = plus(moment, joined(pulls))
        gradient = plus(-times(TWO, moment), times(TWO, gram, w), penalty)
        self.estimates[w.name] = estimate = times(Inverse(system), right)
        work.hat(w, estimate)
        a, matrix = sp.Symbol("a"), sp.Symbol("A")
        rules = [
            Holds(equals(Gradient(inner(w, a), w), a), {a: moment}),
            Holds(equals(Gradient(inner(w, matrix, w), w), times(TWO, matrix, w)), {matrix: gram}),
        ]
        hessian = Holds(equals(Hessian(label, w), times(TWO, system)), {Gradient(label, w): gradient})
        return [
            *steps,
            step("multiply_out", Holds(equals(label, plus(opened, objective.penalty)), its_value)),
            step(
                "quadratic_gradient",
                Holds(equals(Gradient(label, w), gradient), {label: smooth}),
                rules=rules,
                matrix=matrix,
            ),
            step("normal_equations", SameRoots(equals(times(system, w), right), function=times(sp.S.Half, gradient))),
            step("plain_line", work.root(w, (), gradient, estimate)),
            step("vector_maximum", reasons=self._reasons(x, w, hessian, regularisers)),
        ]

    def _reasons(self, x: sp.Expr, w: sp.Symbol, hessian: Holds, regularisers: list[Regulariser]) -> list[Step]:
        v, gram = self.work.index("v", "u"), inner(x, *self.weights, x)
        length = inner(times(x, v), *self.weights, times(x, v)) if self.weights else SquaredNorm(times(x, v))
        square = Holds(chain(inner(v, gram, v), "=", length, ">=", 0), {v: w})
        ridges = [each.ridge != 0 for each in regularisers]
        rank = "ridge_definite" if all(ridges) else "needs_free_rank" if any(ridges) else "needs_rank"
        return [
            step("squares_convex", hessian=hessian, square=square, name=self.objective.name),
            step(rank, matrix=x, gram=gram),
        ]


def _split(formula: sp.Expr, objective: Objective) -> dict[str, sp.Expr]:
    """Each term's entries of the stacked estimate."""
    parts, start = {}, sp.S.Zero
    for name, each in zip(objective.design.unknowns, objective.design.ranges, strict=True):
        parts[name.name] = Table(Pick(formula, start + each[0]), *each) if each else Pick(formula, start + 1)
        start += each[1] if each else 1
    return parts
