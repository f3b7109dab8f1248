"""The samples of a vector model, and the formulas that answers are held against."""

from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import sympy as sp

from derive.algebra.nodes import symbols_in
from derive.algebra.terms import find, substitute
from derive.algebra.vector.nodes import AbsoluteNorm, Stacked, plus
from derive.algebra.vector.value import value
from derive.errors import DeriveError
from derive.grading.extremes import branch_tests, constants_in, critical_sizes
from derive.grading.nodes import CONSTANT
from derive.grading.vector.extremes import MAX_ROWS, Extreme, moved_inputs, other_sizes
from derive.grading.vector.nodes import LENGTHS, Bars
from derive.grading.vector.reading.vocabulary import VectorVocabulary, summaries, vocabulary_of
from derive.model.vector.parts import Counts, Gaussian, Grouped, Regression

if TYPE_CHECKING:
    from derive.numeric.vector.examples import Example
    from derive.vector_derivation import VectorDerivation

Values = dict[sp.Basic, Any]
Sample = int | Extreme  # one of the examples, by its place, or one that is made from the first
SAMPLES = 3
USUAL_SIZES, MAX_KEPT = (1, 8, 60), 20


class VectorKey:
    """What is worked out once for a derivation, and serves every answer to it."""

    def __init__(self, derivation: "VectorDerivation") -> None:
        self.derivation, self.model, parts = derivation, derivation.model, derivation.model.parts
        self.hats = {sp.Symbol(name): derivation.work.hat(name) for name in self.model.sought}
        notes = {name: each for name, each in derivation.work.definitions.items() if name not in self.hats.values()}
        self.summaries = summaries(self.model)
        usual = {name: each for name, each in self.summaries.values() if name not in notes}
        self.definitions = {sp.Symbol(f"{unknown}^2"): unknown**2 for unknown in self.hats} | notes | usual
        stacks = {name: each for name, each in self.definitions.items() if isinstance(each, Stacked)}
        self.definitions |= {
            sp.Symbol(f"{n}_hat"): substitute(e, self.hats) for n, e in stacks.items() if e.has(*self.hats)
        }
        self.on_simplex = {sp.Symbol(p.parameter.name) for p in parts if isinstance(p, Counts) and p.parameter.sought}
        self.symmetric = {sp.Symbol(part.covariance.name) for part in parts if isinstance(part, Gaussian)}
        self.coefficients = [[sp.Symbol(t.name) for t in part.terms] for part in parts if isinstance(part, Regression)]
        self.likelihood, self.prior = derivation.log_likelihood, derivation.log_prior
        self.objective = plus(self.likelihood, self.prior)
        self.has_kinks = self.without_kinks(self.objective) != self.objective
        self.interior: dict[sp.Symbol, bool] = {}  # whether the estimate is a root of the score, once that is asked
        self._extremes: dict[tuple, list[Extreme]] = {}
        self.slopes: dict[tuple[sp.Expr, sp.Symbol], Any] = {}  # of those formulas, as they are needed

    def beside(self, unknown: sp.Symbol) -> list[sp.Symbol]:
        """The unknowns of its part of the likelihood."""
        return next([*map(sp.Symbol, p.estimates)] for p in self.derivation.parts if unknown.name in p.estimates)

    def without_kinks(self, formula: sp.Expr) -> sp.Expr:
        kinks = [each for each in find(formula, (sp.Abs, AbsoluteNorm, Bars)) if symbols_in(each) & self.hats.keys()]
        return substitute(formula, {each: sp.S.Zero for each in kinks if not symbols_in(each) & self.symmetric})

    @cached_property
    def moving(self) -> frozenset[sp.Symbol]:
        """The unknowns, and the names of the notes that rest on them."""
        names = set(self.hats)
        for name, formula in self.definitions.items():
            names |= {name} if symbols_in(formula) & names else set()
        return frozenset(names)

    @cached_property
    def examples(self) -> list["Example"]:
        """After those that answers are judged on comes a tiny one to show, where that has an estimate."""
        found = [self.derivation.sample(seed) for seed in range(SAMPLES)]
        with suppress(DeriveError):
            found.append(self.derivation.sample(is_tiny=True))
        return [*map(self._with_positive_spreads, found)]

    def _with_positive_spreads(self, example: "Example") -> "Example":
        """Data that the model only squares, such as a deviation s_i, are positive to a student."""
        values = {sp.Symbol(name): each for name, each in example.values.items()}
        for name in (
            name
            for name in self.model.inputs
            if np.any(example.values[name] < 0) and sp.Symbol(name) in symbols_in(self.likelihood)
        ):
            size = np.abs(example.values[name])
            if value(self.likelihood, values | {sp.Symbol(name): size}) == value(self.likelihood, values):
                example.values[name] = example.inputs[name] = size
        return example

    @cached_property
    def sample_points(self) -> list[Values]:
        """With the unknowns at their estimates."""
        return [self._sample_point(example) for example in self.examples]

    def sample_point(self, sample: Sample) -> Values:
        return (sample.sample_point or {}) if isinstance(sample, Extreme) else self.sample_points[sample]

    def inputs(self, sample: Sample) -> dict[str, Any]:
        return (sample if isinstance(sample, Extreme) else self.examples[sample]).inputs

    @cached_property
    def estimator(self) -> Callable[..., dict[str, Any]]:
        return self.derivation.function(self.examples[0].labels)

    def extremes(self, formula: sp.Basic) -> list[Extreme]:
        """The samples that reach the scales and the branches which the model and this formula set."""
        has_branches = bool(branch_tests(formula))
        constants = tuple(each for each in constants_in(sp.Tuple(formula, self.objective)) if each not in (0.5, 1, 2))
        sizes = {*USUAL_SIZES, *critical_sizes(formula, [self.derivation.work.n])}
        if has_branches and constants:  # the count of a group may have to pass the constant
            sizes.add(int(min(8 * constants[-1], MAX_ROWS)))
        has_branches |= self.has_kinks or any(isinstance(part, Grouped) for part in self.model.parts)
        plan = constants, has_branches, tuple(size for size in sorted(sizes) if size <= MAX_ROWS)
        if plan not in self._extremes:
            if len(self._extremes) >= MAX_KEPT:
                self._extremes.popitem()
            found = [*moved_inputs(self, constants, has_branches), *other_sizes(self, plan[-1])]
            self._extremes[plan] = [each for each in found if each.sample_point]
        return self._extremes[plan]

    def _sample_point(self, example: "Example") -> Values:
        named = {sp.Symbol(name): each for name, each in example.values.items()}
        sample_point: Values = {name: each for name, each in named.items() if name not in self.moving}
        sample_point |= {unknown: sample_point[hat] for unknown, hat in self.hats.items()}
        columns = next((int(named[size]) for name, size in self.derivation.work.sizes.items() if "[]" in name), 1)
        lengths = [columns, *sorted({length for each in named.values() for length in np.shape(each)}), columns + 1]
        return sample_point | {CONSTANT: np.float64(1), LENGTHS: list(dict.fromkeys(lengths))}

    @cached_property
    def words(self) -> VectorVocabulary:
        return vocabulary_of(self)

    @cached_property
    def rivals(self) -> dict[str, dict[str, Any]]:
        """Other estimates for the first sample, by the name of the mistake."""
        derivation, example = self.derivation, self.examples[0]
        rivals: dict[str, dict[str, Any]] = {}
        if derivation.method == "map":
            with suppress(DeriveError):
                mle = type(derivation)(derivation.text, False)
                shared = {name: each for name, each in example.inputs.items() if name in mle.inputs}
                rivals["mle-for-map"] = mle.function(example.labels)(**shared)
            # The mean of a Dirichlet is the mode of one whose argument is larger by 1.
            priors = [str(part.prior) for part in self.model.parts if isinstance(part, Counts)]
            if raised := {name: each + 1 for name, each in example.inputs.items() if name in priors}:
                rivals["posterior-mean"] = derivation.function(example.labels)(**example.inputs | raised)
        return rivals
