"""A loss that is a sum of squares: the normal equations, with a ridge if a prior adds one."""

import sympy as sp

from derive.algebra.indexed.nodes import (
    Diagonal,
    Stacked,
    Table,
    Transpose,
    Zeros,
    inner,
    minus,
    plus,
    times,
    unindexed,
)
from derive.algebra.nodes import Entry, Total
from derive.algebra.notation import Slope, chain, equals
from derive.algebra.terms import substitute
from derive.inference.blocks.linear.design import diagonal_of, joined
from derive.inference.blocks.linear.normal_equations import NormalEquations, Squares, split_estimate
from derive.inference.blocks.linear.objective import Objective
from derive.inference.blocks.linear.penalties import Regulariser
from derive.inference.blocks.linear.sparsity import constrained, is_constrained
from derive.inference.blocks.sufficient import Statistic, statistic
from derive.inference.claims import Holds, Solves
from derive.inference.points import At, at_values
from derive.inference.steps import Step, step
from derive.model.arrays import Domain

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
            self.weights = [self.work.define(Diagonal(unindexed(self.weight)), "V", "D")]
            self.naming.append(diagonal_of(self.weights[0], self.weight, self.work))
        self.estimates: dict[str, sp.Expr] = {}
        self._products: tuple[Squares, tuple[sp.Symbol, ...]]  # with the means, if the columns are centred

    def sufficient(self) -> dict[str, Statistic]:
        """XᵀX, Xᵀy and yᵀy, where those settle the other unknowns and the number of columns of each term too."""
        (squares, means), work, rest = self._products, self.work, self.objective.rest
        terms, x, y = self.objective.part.terms, squares.x, squares.y
        is_settled = rest is None or (rest.kind == "closed" and len(rest.statistics) == 1)
        if not is_settled or sum(bool(term.each) for term in terms) > 1 or (means and self.weights):
            return {}
        wishes = (
            ("S_xx", "S_xy", "S_yy") if means else ("XtVX", "XtVy", "ytVy") if self.weights else ("XtX", "Xty", "yty")
        )
        gram, moment, total = (work.name(wish).name for wish in wishes)
        found = {
            "gram": Statistic(gram, squares.against(x), (None, None), Domain.DEFINITE),
            "moment": Statistic(moment, squares.against(y), (None,)),
            "squares": Statistic(total, inner(y, *self.weights, y), (), Domain.POSITIVE, is_optional=rest is None),
        }
        return found | {role: statistic(name, work) for role, name in zip(("means", "mean"), means, strict=False)}

    def _vector(self, formula: sp.Expr, *wishes: str) -> sp.Symbol:
        if isinstance(formula, Entry):
            return formula.base
        name = self.work.define(Table(formula, self.work.i, self.work.n), *wishes)
        self.naming.append(Holds(equals(Entry(name, self.work.i), formula)))
        return name

    def steps(self) -> list[Step]:
        terms, regularisers = self.objective.part.terms, self.objective.regularisers
        is_free = not regularisers[0].law and not is_constrained(regularisers[:1])
        if len(terms) == 2 and terms[0].source == 1 and terms[1].kind == "matrix" and is_free:
            return self._with_a_free_intercept()
        matrix, vector, naming = self.design.stacked
        self._products = Squares(matrix, self.y, tuple(self.weights)), ()
        steps = self._solve(matrix, self.y, vector, regularisers, naming, {})
        if len(terms) > 1 and self.estimates:
            formula = self.estimates.pop(vector.name)
            ranges = {
                w: [each] if each else [] for w, each in zip(self.design.unknowns, self.design.ranges, strict=True)
            }
            self.estimates = {w.name: each for w, each in split_estimate(formula, ranges).items()}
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
        self._products = Squares(matrix, centred), (x_bar, y_bar)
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
        objective, work = self.objective, self.work
        squares = Squares(x, y, tuple(self.weights))
        ranges = self.design.ranges[len(put) :]
        pulls = [each.pull or (Zeros(*r[1:]) if r else sp.S.Zero) for each, r in zip(regularisers, ranges, strict=True)]
        equations = NormalEquations(
            work, objective.name, w, [squares], objective.part.span, regularisers, joined(pulls)
        )
        naming = [*naming, *([step("write_names", names=self.naming)] if self.naming else [])]
        total = at_values(objective.total, put)
        if is_constrained(regularisers):
            gradient = plus(-times(TWO, inner(x, *self.weights, minus(y, times(x, w)))), equations.penalty_gradient)
            smooth_part = equations.smooth, gradient, times(TWO, equations.system)
            solving = constrained(work, regularisers, w, smooth_part, True, objective.name)
            return [equations.in_matrices(total, naming), *solving]
        steps = equations.steps(total, naming)
        self.estimates[w.name] = equations.estimate
        return steps
