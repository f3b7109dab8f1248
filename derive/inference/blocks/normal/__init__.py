"""Multivariate normal factors: first the means, for any covariance, and then the covariance or its scale."""

import sympy as sp

from derive.algebra.indexed.nodes import Identity, indices_of, plus
from derive.algebra.nodes import Entry, symbols_in
from derive.algebra.notation import call, equals
from derive.algebra.terms import depends, split
from derive.inference.blocks.block import Part, Solved, weakest
from derive.inference.blocks.normal.covariance import Covariance
from derive.inference.blocks.normal.mean import ELL, MatrixMean, Means, VectorMean
from derive.inference.blocks.normal.terms import NormalTerm, normal_prior_law, normal_prior_of
from derive.inference.blocks.opening import Opening
from derive.inference.blocks.remainder import solve_remainder, stays_a_law
from derive.inference.blocks.working import ArrayWorking, up_to_a_constant
from derive.inference.claims import Holds
from derive.inference.stages import Assign, Gaussian, Indexed, InTurn, OnNumbers, Solve, Stage
from derive.inference.steps import Step, step
from derive.model.arrays import Domain
from derive.model.names import base_of


def solve_normal(part: Part, work: ArrayWorking) -> Solved | None:
    if not all("cov" in each.law.arguments for each in part.observations):
        return None
    shape = _Normal(part, work)
    return shape.solved() if shape.has_a_closed_form() else None


class _Normal:
    def __init__(self, part: Part, work: ArrayWorking) -> None:
        self.part, self.work, self.opening, domains = part, work, Opening(part, work), part.model.domains
        self.terms = [term for term in (NormalTerm.of(each, work) for each in part.factors) if term]
        self.matrices = [name for name in part.unknowns if domains.get(name) is Domain.DEFINITE]
        self.means = [name for name in part.arrays if name not in self.matrices]
        self.scales = [name for name in part.unknowns if name not in part.arrays]
        self.holders = [each for each in self.terms if depends(sp.Tuple(each.variable, each.mean), self.means)]
        self.wishart = part.priors.get(self.matrices[0]) if self.matrices else None
        self.mean: VectorMean | MatrixMean | None = None
        if len(self.means) == 1 and (vector := VectorMean(self.means[0], self.holders, work)).fits:
            self.mean = vector
        elif len(self.holders) == 1 and (matrix := MatrixMean(self.means, self.holders[0])).fits:
            self.mean = matrix

    def has_a_closed_form(self) -> bool:
        part, spreads = self.part, [*self.matrices, *self.scales]
        others = [each for each in part.factors if each not in [term.factor for term in self.terms]]
        is_conjugate = self.wishart is None or (
            self.wishart.law.family.name == "InverseWishart" and not self.wishart.law.symbols & set(part.unknowns)  # type: ignore[union-attr]
        )
        return (
            all(each is self.wishart or stays_a_law(each, part) for each in others)
            and is_conjugate
            and (len(spreads) <= 1 or not self.matrices)
            and not depends(sp.Tuple(*part.bounds), part.arrays)
            and all(map(self._has_its_unknowns_apart, self.terms))
            and (not self.means or (self.mean is not None and self._is_mean_free_of(spreads)))
        )

    def _has_its_unknowns_apart(self, term: NormalTerm) -> bool:
        is_one_name = isinstance(term.matrix, (sp.Symbol, Entry)) and base_of(term.matrix) in self.matrices
        are_groups = term.factor.is_prior or all(isinstance(each, Entry) for each in indices_of(term.matrix))
        return (
            ((is_one_name and are_groups) or not depends(term.matrix, self.part.unknowns))
            and not depends(term.scale, self.part.arrays)
            and not depends(term.mean, [*self.matrices, *self.scales])
        )

    def _is_mean_free_of(self, spreads: list[sp.Symbol]) -> bool:
        """It is if the covariance is known, or if all the terms of one mean share what is unknown in it."""
        if not any(depends(sp.Tuple(each.scale, each.matrix), spreads) for each in self.holders):
            return True
        in_cell = self.mean.in_cell if isinstance(self.mean, VectorMean) else lambda _, formula: formula
        shared = {(in_cell(each, each.matrix), split(each.scale, spreads)[1]) for each in self.holders}
        indices = [each.factor.law.indices[0] for each in self.holders if not each.factor.is_prior]
        return len(shared) == 1 and not depends(sp.Tuple(*next(iter(shared))), indices)

    def solved(self) -> Solved:
        part, work, opening = self.part, self.work, self.opening
        ell = plus(*(each.log_density() for each in self.terms if not each.factor.is_prior))
        label = call("ell", *part.unknowns)
        steps = [opening.likelihood(), step("take_logs", Holds(equals(label, ell), {label: opening.log_likelihood}))]
        means = self.mean.solved(ell, opening.label, opening.objective) if self.mean else Means({})
        steps += [*means.before, *self._prior(ell), *means.after]
        estimates, kind, inner = {name.name: each for name, each in means.estimates.items()}, "closed", []
        moves: list[Assign | Solve | OnNumbers] = [Solve(tuple(self.means))] if self.means else []
        reasons = [step("concave_in_mean", mu=self.means), *means.needs] if self.means else []
        for name in self.matrices:
            covariance = Covariance(name, [t for t in self.terms if depends(t.matrix, [name])], self.wishart, work)
            objective = opening.label if part.priors else ELL
            estimates[name.name], solving, reason = covariance.solved(self.means, objective, opening.objective)
            steps, reasons = steps + solving, [*reasons, reason]
            moves.append(covariance.move(self.means))
        steps += [step("vector_maximum", reasons=reasons)] if reasons else []
        if self.scales:
            held = sp.Add(*(each.factor.total for each in self.terms))
            rest = solve_remainder(part, work, self.scales, held, means.estimates)
            steps, estimates, inner = steps + rest.steps, estimates | rest.estimates, [rest.move.block]
            kind = weakest(kind, rest.move.block.kind)
            moves.append(rest.move)
        return Solved(self._plain() or InTurn(tuple(moves)), self._statement(), steps, estimates, kind, inner=[*inner])

    def _statement(self) -> list[Step]:
        steps, terms = [], {each.factor: each for each in self.terms}
        for factor in self.part.factors:
            prior = normal_prior_of(factor, self.part) if factor.is_prior and factor in terms else None
            if prior:
                steps.append(normal_prior_law(prior, terms[factor].variable, terms[factor].length, self.part.model)[0])
            else:
                steps += self.opening.law(factor)
        return steps

    def _prior(self, ell: sp.Expr) -> list[Step]:
        part, opening = self.part, self.opening
        if not part.priors:
            return []
        normal = {each.factor: each.log_density(part.unknowns) for each in self.terms}
        logs = [normal.get(each) or opening.without_constants(each.total) for each in part.priors.values()]
        short = call("ell", *part.unknowns)
        line = equals(
            opening.label, up_to_a_constant(plus(short, *(t for each in logs for t in sp.Add.make_args(each))))
        )
        claim = Holds(line, {opening.label: opening.objective, short: ell}, unknowns=part.unknowns)
        return [step("add_vector_prior", claim)]

    def _plain(self) -> Stage | None:
        """One sample whose mean and covariance are names, with at most a known normal prior on the mean."""
        part, term = self.part, self.terms[0]
        law, fixed = term.factor.law, dict[str, sp.Expr]()
        if not symbols_in(term.mean):
            fixed["mean"] = term.mean
        if isinstance(term.matrix, Identity) and not depends(term.scale, [*part.unknowns, *law.indices]):
            fixed["covariance"] = term.scale
        mean = Indexed("mean", sought=False) if "mean" in fixed else part.indexed(term.mean, law)
        spread = (
            Indexed("covariance", sought=False) if "covariance" in fixed else part.indexed(law.arguments["cov"], law)
        )
        if len(part.observations) > 1 or self.scales or self.wishart or not mean or not spread:
            return None
        prior = normal_prior_of(self.terms[1].factor, part) if len(self.terms) == 2 else None
        if (part.priors and (not prior or spread.sought)) or (spread.by and spread.by != mean.by):
            return None
        return Gaussian(law.name.name, mean, spread, prior, fixed)
