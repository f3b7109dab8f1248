"""The samples and the names of a vector model."""

from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import sympy as sp

from derive.algebra.nodes import symbols_in
from derive.algebra.vector.nodes import Stacked
from derive.algebra.vector.value import value
from derive.errors import DeriveError
from derive.grading.nodes import CONSTANT
from derive.grading.reading.vocabulary import Vocabulary, key_of
from derive.model.vector.parts import Counts

if TYPE_CHECKING:
    from derive.numeric.vector.examples import Example
    from derive.vector_derivation import VectorDerivation

Values = dict[sp.Basic, Any]
SAMPLES = 3
STEP = 1e-4
PLACES = (0.1, 0.1 + STEP, 0.43, 0.43 + STEP, 0.71, 0.71 + STEP, 1 - STEP, 1, 1 + STEP)
FAILURES = (ArithmeticError, LookupError, TypeError, ValueError)  # shapes that do not fit, or a missing index
# Other names for what the notes have, with the number of their indices.
SYNONYMS = {"n[1]": "N", "N[2]": "M", "n[2]": "M", "N[3]": "M", "n[3]": "M", "Y": "y", "X": "x", "y_hat": "eta_hat"}


class VectorKey:
    """What is worked out once for a derivation, and serves every answer to it."""

    def __init__(self, derivation: "VectorDerivation") -> None:
        self.derivation, self.model = derivation, derivation.model
        self.hats = {sp.Symbol(name): derivation.work.hat(name) for name in self.model.sought}
        self._paths: dict[sp.Symbol, list[Values]] = {}

    @cached_property
    def stacked(self) -> dict[sp.Symbol, sp.Symbol]:
        """The notes may solve for theta = (b, w), all at once."""
        definitions = self.derivation.work.definitions
        stacks = [name for name, formula in definitions.items() if isinstance(formula, Stacked)]
        return {name: hat for name in stacks if (hat := sp.Symbol(f"{name}_hat")) in definitions}

    @cached_property
    def examples(self) -> list["Example"]:
        return [self.derivation.sample(seed) for seed in range(SAMPLES)]

    @cached_property
    def worlds(self) -> list[Values]:
        """With the unknowns at random values."""
        return [{sp.Symbol(name): each for name, each in (self._means(e) | e.values).items()} for e in self.examples]

    @cached_property
    def solved(self) -> list[Values]:
        """With the unknowns at their estimates, and all that rests on them."""
        return [self._settled(world | {u: world[hat] for u, hat in self.hats.items()}) for world in self.worlds]

    def _settled(self, world: Values) -> Values:
        for name, definition in self.derivation.work.definitions.items():
            with suppress(*FAILURES):
                world[name] = world[name] if name in self.hats.values() else value(definition, world)
        return world

    def path(self, unknown: sp.Symbol) -> list[Values]:
        """One unknown goes straight from a random value to its estimate, so it keeps to a simplex or a cone."""
        if unknown not in self._paths:
            start, end = self.worlds[0][unknown], self.solved[0][unknown]
            world = self.solved[0] | {CONSTANT: np.float64(1)}
            self._paths[unknown] = [self._settled(world | {unknown: start + t * (end - start)}) for t in PLACES]
        return self._paths[unknown]

    def rests_on(self, formula: sp.Expr) -> set[sp.Symbol]:
        """Its names, and through those of the notes, such as eta, the unknowns."""
        definitions, held = self.derivation.work.definitions, set(symbols_in(formula))
        for name in reversed(definitions):
            held |= symbols_in(definitions[name]) if name in held and name not in self.hats.values() else set()
        return held

    def _means(self, example: "Example") -> dict[str, Any]:
        """x_bar, and the means by group that x_bar_k picks from."""
        inputs = self.model.inputs
        data = {name: example.values[name] for name, each in inputs.items() if each.kind == "numbers"}
        means = {f"{name}_bar": np.mean(array, 0) for name, array in data.items() if np.ndim(array)}
        for groups in (example.values[name] for name in list(self.model.letters)[:1]):
            for name, array in data.items():
                means[f"{name}_bar[1]"] = np.array([array[groups == k].mean(0) for k in np.unique(groups)])
        return means

    @cached_property
    def words(self) -> Vocabulary:
        model, names = self.model, [symbol.name for symbol in self.worlds[0]]
        own = {
            key_of(name): sp.Symbol(name) for name in (*model.inputs, *model.sought, *map(str, model.sizes.values()))
        }
        own |= {key_of(hat.name): hat for hat in self.hats.values()} | {
            name.name: each for name, each in model.fixed.items()
        }
        customary = {name if "[" in name else key_of(name): sp.Symbol(name) for name in names}
        customary = {key: sp.Symbol(name) for key, name in SYNONYMS.items() if name in names} | customary
        customary |= {f"{key[:-3]}[2]": symbol for key, symbol in customary.items() if key.endswith("_bar[1]")}
        sizes = {model.index: self.derivation.work.n}
        return Vocabulary(
            own, customary, {}, sizes, self.hats, tuple(self.hats), model.has_priors, sp.S.Zero, has_vectors=True
        )

    @cached_property
    def rivals(self) -> dict[str, dict[str, Any]]:
        """Other estimates for the first sample, by the name of the mistake."""
        derivation, example = self.derivation, self.examples[0]
        rivals: dict[str, dict[str, Any]] = {}
        if derivation.method == "map":
            with suppress(DeriveError, KeyError):
                mle = type(derivation)(derivation.text, False)
                rivals["mle-for-map"] = mle.function(example.labels)(
                    **{name: example.inputs[name] for name in mle.inputs}
                )
            # The mean of a Dirichlet is the mode of one whose argument is larger by 1.
            priors = [str(part.prior) for part in self.model.parts if isinstance(part, Counts)]
            if raised := {name: each + 1 for name, each in example.inputs.items() if name in priors}:
                rivals["posterior-mean"] = derivation.function(example.labels)(**example.inputs | raised)
        return rivals
