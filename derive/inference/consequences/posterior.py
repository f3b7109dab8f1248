"""The posterior, recognised from its form; the evidence; and the predictive distribution."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import sympy as sp

from derive.algebra.logs import logarithm
from derive.algebra.nodes import Entry, Group, log
from derive.algebra.notation import DATA, Expected, Titled, call, equals, words
from derive.algebra.rational import factored
from derive.algebra.terms import (
    ONE,
    ZERO,
    collect,
    depends,
    expand,
    find,
    shortest,
    size,
    substitute,
    terms,
    ungroup,
)
from derive.inference.objective import Objective, collected
from derive.inference.problem import Line
from derive.inference.steps import Step, step
from derive.model.distributions import Distribution, named
from derive.model.families import BY_NAME
from derive.model.model import fresh

LONGEST_SHOWN = 30
Range = tuple[sp.Expr, sp.Expr]

# family -> (the two functions of t in its log-density, its range, its arguments from their coefficients and lower end)
KERNELS: dict[str, tuple[Callable, Range | None, Callable]] = {
    "beta": (lambda t: (log(t), log(1 - t)), (ZERO, ONE), lambda a, b, low: (a + 1, b + 1)),
    "normal": (lambda t: (t, t**2), (-sp.oo, sp.oo), lambda a, b, low: (-a / (2 * b), -1 / (2 * b))),
    "gamma": (lambda t: (log(t), t), (ZERO, sp.oo), lambda a, b, low: (a + 1, -b)),
    "inversegamma": (lambda t: (log(t), 1 / t), (ZERO, sp.oo), lambda a, b, low: (-a - 1, -b)),
    "pareto": (lambda t: (log(t), None), None, lambda a, b, low: (low, -a - 1)),
}


def _recognised(kernel: sp.Expr, variable: sp.Symbol, ends: Range, objective: Objective) -> Distribution | None:
    """The family whose log-density is the kernel, up to a constant."""
    work = objective.problem.work
    parts = collect(kernel, [variable])
    for name, (functions, support, arguments) in KERNELS.items():
        first, second = functions(variable)
        fits = ends == support if support else ends[1] == sp.oo and ends[0] not in (ZERO, -sp.oo)
        if fits and parts.keys() <= {ONE, first, second} and (second in parts or name in ("beta", "pareto")):
            values = arguments(*(ungroup(parts.get(part, ZERO)) for part in (first, second)), ends[0])
            values = (
                factored(value, work.facts) if name == "normal" else shortest(value, expand(value)) for value in values
            )
            family = BY_NAME[name]
            return named(family, variable, dict(zip(family.arguments, values, strict=True)), work.model.priors[0].span)
    return None


def _constant(expr: sp.Expr, variable: sp.Symbol) -> sp.Expr:
    """The part of a log-density that its kernel leaves out."""
    free = sp.Add(*(term for term in terms(expr) if not depends(term, [variable])))
    return free + ungroup(collect(expr - free, [variable]).get(ONE, ZERO))


@dataclass
class Posterior:
    objective: Objective
    line: Line
    law: Distribution

    @classmethod
    def find(cls, objective: Objective) -> "Posterior | None":
        model = objective.problem.work.model
        if len(model.sought) != 1 or len(model.priors) != 1 or model.priors[0].variable != model.sought[0]:
            return None
        line = None if model.is_discrete(model.sought[0]) else Line.through(objective.problem, model.sought[0])
        law = line and _recognised(line.opened(line.objective), line.unknown, (line.end(1), line.end(-1)), objective)
        if line is None or law is None:
            return None
        posterior = cls(objective, line, law)
        line.work.judge.equal(posterior.log_joint - log(law.density), posterior.log_evidence, "the posterior")
        return posterior

    @property
    def log_joint(self) -> sp.Expr:
        return self.objective.log_likelihood + self.objective.log_prior

    def _log(self, density: sp.Expr) -> sp.Expr:
        return logarithm(density, self.line.facts.given(*self.law.requires), [self.line.unknown])

    @cached_property
    def log_evidence(self) -> sp.Expr:
        unknown = self.line.unknown
        return _constant(self.line.opened(self.log_joint), unknown) - _constant(self._log(self.law.density), unknown)

    @cached_property
    def evidence(self) -> sp.Expr | None:
        """A typed prior need not have mass 1, and then the evidence has no meaning."""
        work = self.line.work
        return (
            collected(self.log_evidence, work)
            if work.model.priors[0].family and not work.model.priors[0].whole
            else None
        )

    @cached_property
    def new(self) -> sp.Symbol:
        variable = self.line.work.model.observations[0].variable
        return fresh(self.line.work.taken, f"{getattr(variable, 'base', variable)}_new")

    @cached_property
    def predictive(self) -> Distribution | None:
        """The evidence of one more observation, with the posterior as its prior."""
        model, unknown = self.line.work.model, self.line.unknown
        if len(model.observations) != 1 or model.likelihood is not None or self.objective.support.edges:
            return None
        law = model.observations[0].mapped(lambda part: substitute(part, {model.observations[0].variable: self.new}))
        if find(law.density, Entry) or law.table:
            return None
        short = {name: sp.Symbol(f"{name}_") for name in self.law.arguments}
        prior = named(self.law.family, unknown, short, law.span)  # type: ignore[arg-type]
        facts = self.line.facts.given(*prior.requires, *law.support)
        joint = logarithm(law.density, facts, [unknown]) + logarithm(prior.density, facts, [unknown])
        updated = _recognised(joint, unknown, (self.line.end(1), self.line.end(-1)), self.objective)
        if updated is None:
            return None
        log_density = _constant(joint, unknown) - _constant(
            logarithm(updated.density, facts.given(*updated.requires), [unknown]), unknown
        )
        values = {short[name]: Group(value) if value.is_Add else value for name, value in self.law.arguments.items()}
        result = None if law.support else _recognised(log_density, self.new, (-sp.oo, sp.oo), self.objective)
        result = result or replace(law, density=collected(log_density, self.line.work), family=None, arguments={})
        result = result.mapped(lambda part: substitute(part, values))
        self._check_predictive(law, updated.mapped(lambda part: substitute(part, values)), result)
        return result

    def _check_predictive(self, law: Distribution, updated: Distribution, predictive: Distribution) -> None:
        """Bayes' theorem for the new observation, for which the first of the sample stands in."""
        first = substitute(
            self.line.work.model.observations[0].variable, dict.fromkeys(self.line.work.model.sizes, ONE)
        )
        sides = (law.density * self.law.density, predictive.density * updated.density)
        self.line.work.judge.equal(
            *(substitute(side, {self.new: first}) for side in sides), "the predictive distribution"
        )

    def steps(self, mode: sp.Symbol) -> list[Step]:
        law, unknown, prior = self.law, self.line.unknown, self.line.work.model.priors[0]
        given = call("p", unknown, given=(DATA,))
        steps = [step("conjugate" if prior.family == law.family else "posterior", equals(given, _titled(law)))]
        proper = [each for each in law.requires if not self.line.outside.holds(each)]
        steps += [step("proper_if", conditions=proper)] * bool(proper)
        mean, finite = law.formula("mean"), law.formula("has_mean")
        if law.family.name == "Normal":  # type: ignore[union-attr]
            steps.append(step("mean_is_mode"))
        else:
            line = equals(Expected(sp.Symbol("E"), unknown, DATA), mean)
            steps.append(
                step(
                    "posterior_mean",
                    line,
                    mode=mode,
                    finite="" if finite is None else step("finite_if", condition=finite),
                )
            )
        if self.evidence is not None and size(self.evidence) <= LONGEST_SHOWN:
            steps.append(step("evidence", equals(call("p", DATA), self.evidence)))
        return steps + self._predictive_steps(mean)

    def _predictive_steps(self, mean: sp.Expr) -> list[Step]:
        observed = self.line.work.model.observations[:1]
        if (
            observed
            and observed[0].family
            and observed[0].family.counts
            and observed[0].arguments["p"] == self.line.unknown
        ):
            return [step("predictive", equals(call("p", equals(self.new, 1), given=(DATA,)), mean))]
        law = self.predictive
        shown = law and (_titled(law) if law.family else law.density)
        return (
            [step("predictive", equals(call("p", self.new, given=(DATA,)), shown))]
            if law and size(shown) <= 2 * LONGEST_SHOWN
            else []
        )


def _titled(law: Distribution) -> sp.Expr:
    """Gamma(a, rate = b): the keywords keep the convention visible."""
    name = law.family.name  # type: ignore[union-attr]
    labelled = [
        equals(words(key), value) if key in ("rate", "scale", "var") else value for key, value in law.arguments.items()
    ]
    return Titled(words(name), *labelled)
