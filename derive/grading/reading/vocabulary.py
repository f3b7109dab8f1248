"""What the names in an answer mean: the model's own, those of its notes, and the customary ones."""

import re
from dataclasses import dataclass, field

import sympy as sp

from derive.algebra.nodes import Entry, Total, symbols_in
from derive.algebra.printing.names import read_name
from derive.grading.nodes import minus, over, times
from derive.grading.reading.words import MATRICES

# What each letter names when it is applied to the unknowns.
CURVES = {
    **dict.fromkeys(["L", "Lik", "lik", "likelihood", "Likelihood"], "L"),
    **dict.fromkeys(["ell", "l", "LL", "ll", "loglik", "logL", "lnL", "logLik", "loglikelihood"], "ell"),
    **{name: name for name in ("posterior", "prior", "NLL", "score", "Hessian")},
}
LOSSES = {"J": "J", "loss": "J", "Loss": "J", "cost": "J", "post": "posterior", "Posterior": "posterior"}


def key_of(name: str) -> str:
    """beta_1 and beta1 are one name."""
    parts = read_name(name.partition("^")[0])
    return "_".join(filter(None, [parts.base, "".join(parts.subscripts), *parts.accents]))


@dataclass
class Vocabulary:
    own: dict[str, sp.Expr]  # the model's names, by key
    customary: dict[str, sp.Expr]  # a student may give these another meaning
    data: dict[str, Entry]
    sizes: dict[sp.Symbol, sp.Symbol]  # index -> size
    hats: dict[sp.Symbol, sp.Symbol]  # unknown or report -> its estimate
    unknowns: tuple[sp.Symbol, ...]
    has_prior: bool
    objective: sp.Expr
    observed: frozenset[sp.Symbol] = frozenset()  # the data, as against the known values
    moving: frozenset[sp.Symbol] = frozenset()  # the unknowns, and the names of the notes that rest on them
    phrases: dict[str, sp.Expr] = field(default_factory=dict)  # "heads" -> their number
    in_density: frozenset[sp.Symbol] = frozenset()  # the symbols of one observation's law
    has_bessel: bool = False
    # With arrays, a bare x is the whole array and products keep their order. Without, it is x_i.
    has_arrays: bool = False
    groups: tuple[sp.Symbol, ...] = ()  # the labels that N_k counts
    is_two_class: bool = False  # the groups are labelled 0 and 1
    matrices: frozenset[sp.Symbol] = frozenset()  # of covariates
    weights: frozenset[sp.Symbol] = frozenset()  # their coefficients, with and without a hat
    whole: frozenset[sp.Symbol] = frozenset()  # X, fitted values, a lone row of counts: never of one observation
    lengths: frozenset[sp.Symbol] = frozenset()  # n, K and the like

    def __post_init__(self) -> None:
        bases = {key.split("_")[0] for key in (*self.own, *self.customary, *self.data)}
        marks = {f"{name}[]" for name in self.data} | ({MATRICES} if self.has_arrays else set())
        self.words = frozenset(bases | self.own.keys() | marks | {"n"})
        self.symbols = frozenset([*self.own.values(), *self.customary.values()])
        self.curves = CURVES | LOSSES if self.has_arrays else CURVES

    def meaning(self, key: str) -> sp.Expr | None:
        return self.own.get(key, self.customary.get(key))

    def mean(self, body: sp.Expr) -> sp.Expr | None:
        index = next((index for index in self.sizes if index in symbols_in(body)), None)
        return None if index is None else over(Total(body, index, self.sizes[index]), self.sizes[index])

    def cross(self, left: sp.Expr, right: sp.Expr) -> sp.Expr | None:
        """The sum of the products of two quantities about their means."""
        index = next((index for index in self.sizes if index in symbols_in(left) & symbols_in(right)), None)
        if index is None:
            return None
        return Total(times(minus(left, self.mean(left)), minus(right, self.mean(right))), index, self.sizes[index])


def is_index(text: str) -> bool:
    return bool(re.fullmatch("[a-z]|ell", text))
