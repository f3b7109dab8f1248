"""A vector model is a list of parts: the law of one observed name, with the parameters that only it uses."""

from dataclasses import dataclass, field
from typing import Literal

import sympy as sp

from derive.errors import Span
from derive.model.distributions import Distribution
from derive.model.model import Model
from derive.model.vector.excerpt import Excerpt


@dataclass(frozen=True)
class Input:
    """A keyword of the estimator. Data have one row an observation."""

    name: str
    kind: Literal["numbers", "labels", "known"]
    ranks: tuple[int, ...]  # the numbers of axes that it may have; a batch of data has one more
    observed: bool = False  # it stands left of `~`
    optional: bool = False


@dataclass(frozen=True)
class Indexed:
    """A parameter as a law uses it: theta[c[i], j] is `by` c and `per_column`. Its axes are in that order."""

    name: str
    by: tuple[str, ...] = ()
    per_column: bool = False
    sought: bool = True


@dataclass(frozen=True)
class NormalPrior:
    """On a whole vector. The mean is a number or a vector; the covariance is a matrix, or a number times I."""

    mean: sp.Expr
    covariance: sp.Expr
    is_matrix: bool


@dataclass(frozen=True)
class Counts:
    """Categorical or multinomial data: (counts + prior - 1), divided by its sum over the last axis."""

    data: str
    parameter: Indexed
    is_labels: bool  # the data are labels; otherwise each row holds counts
    rank: int  # of the data: 1 for x[i] or for a single row of counts, else 2
    prior: sp.Expr | None = None  # the Dirichlet's argument: one number, or one for each category
    trials: sp.Expr | None = None

    @property
    def is_single(self) -> bool:
        """Whether the data are one row of counts, and not a row for each observation."""
        return not self.is_labels and self.rank == 1


@dataclass(frozen=True)
class Gaussian:
    """Multivariate normal data. A mean or covariance that is not sought is an input, or is in `fixed`."""

    data: str
    mean: Indexed
    covariance: Indexed
    prior: NormalPrior | None = None
    fixed: dict[str, sp.Expr] = field(default_factory=dict)  # every entry of the mean, or the multiple of I


@dataclass(frozen=True)
class Proportions:
    """Dirichlet data."""

    data: str
    parameter: str


@dataclass(frozen=True)
class Term:
    """One summand of a linear predictor: dot(w, x[i]), b, beta*t[i] or a[g[i]]."""

    name: str
    kind: Literal["matrix", "column", "groups"]
    source: sp.Expr  # the matrix x; the column's formula in bare names, which is 1 for an intercept; the labels g


@dataclass(frozen=True)
class Regression:
    """A scalar family, or a softmax, whose arguments depend on one linear predictor."""

    data: str
    eta: sp.Symbol
    terms: tuple[Term, ...]  # the intercept, if there is one, is first
    offset: sp.Expr  # the part of the predictor without unknowns, in bare names
    priors: dict[str, Distribution | NormalPrior]  # the variable of a Distribution is the bare name
    bounds: tuple[sp.Basic, ...]  # on the coefficients, in bare names
    span: Span
    scalar: Model | None = None  # the law with eta as a plain unknown; None for a softmax
    given_eta: Excerpt | None = None  # the law with eta[i] known, if it has other unknowns
    domain: tuple[sp.Basic, ...] = ()  # conditions on eta and the other unknowns that the link does not see to

    @property
    def law(self) -> Model:
        """The scalar model, for a part that is not a softmax."""
        assert self.scalar is not None
        return self.scalar


@dataclass(frozen=True)
class Level:
    """The unknowns that share their indices. The excerpt is the scalar model of one cell, with the rest known."""

    unknowns: tuple[str, ...]
    by: tuple[str, ...]
    per_column: bool
    excerpt: Excerpt


@dataclass(frozen=True)
class Grouped:
    """A scalar family with parameters by group, by column, by both or by neither."""

    data: str
    rank: int
    parameters: tuple[Indexed, ...]
    levels: tuple[Level, ...]  # finest first
    scalar: Model  # of one cell, with every unknown sought
    whole: Excerpt  # its text


Part = Counts | Gaussian | Proportions | Regression | Grouped


@dataclass(frozen=True)
class VectorModel:
    text: str
    parts: tuple[Part, ...]
    inputs: dict[str, Input]
    sought: tuple[str, ...]
    index: sp.Symbol  # of the observations
    column: sp.Symbol  # the index of their components
    letters: dict[str, sp.Symbol]  # labels that group parameters -> the index that runs over them
    sizes: dict[sp.Symbol, sp.Symbol]  # those that the model names, and the number of observations
    names: frozenset[str]  # taken by the model; mere indices are not among them
    has_priors: bool
    ignored: tuple[sp.Symbol, ...]  # names whose priors MLE leaves out
    fixed: dict[sp.Symbol, sp.Expr]
    reports: dict[str, sp.Expr]  # in bare names, entry by entry

    @property
    def labelled(self) -> list[str]:
        """The inputs that hold labels. Numbers, such as a Bernoulli class, may serve as labels too."""
        return [name for name, each in self.inputs.items() if each.kind == "labels" or name in self.letters]

    @property
    def single_rows(self) -> list[str]:
        return [part.data for part in self.parts if isinstance(part, Counts) and part.is_single]

    @property
    def smoothed(self) -> list[str]:
        """The labels whose probabilities have a prior, so that those which were never seen matter too."""
        counts = (part for part in self.parts if isinstance(part, Counts))
        return [part.data for part in counts if part.is_labels and part.prior is not None]

    @property
    def ordered_inputs(self) -> list[Input]:
        """The observed names, then the other data, then the known values."""
        return sorted(self.inputs.values(), key=lambda each: (each.kind == "known", not each.observed))

    @property
    def classes(self) -> list[str]:
        """The observed labels on which other observations depend."""
        used = [name for part in self.parts for name in grouping(part)]
        return [part.data for part in self.parts if part.data in used]


def grouping(part: Part) -> tuple[str, ...]:
    """The labels by which the part's parameters are indexed."""
    if isinstance(part, Regression):
        return tuple(term.source.name for term in part.terms if term.kind == "groups")
    if isinstance(part, Gaussian):
        return part.mean.by or part.covariance.by
    if isinstance(part, Grouped):
        return tuple(dict.fromkeys(name for each in part.parameters for name in each.by))
    return part.parameter.by if isinstance(part, Counts) else ()
