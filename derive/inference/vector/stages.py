"""What solving leaves for the numeric layer: one stage a part, as data.

`Counts`, `Gaussian` and `Proportions` are their own stages. Formulas are in bare names and act entry by entry.
"""

from dataclasses import dataclass, field
from typing import Any

import sympy as sp

from derive.algebra.terms import ZERO, substitute
from derive.model.vector.parts import Counts, Gaussian, Grouped, NormalPrior, Proportions, Regression


@dataclass(frozen=True)
class Penalty:
    """What a prior adds to the loss for each coefficient of one term: smooth + l1*|coefficient|, within bounds."""

    name: str  # of the term, and of the coefficient in these formulas
    smooth: sp.Expr
    slope: sp.Expr
    curvature: sp.Expr
    l1: sp.Expr
    lower: sp.Expr = -sp.oo
    upper: sp.Expr = sp.oo
    normal: NormalPrior | None = None  # with a full covariance S: adds (w - m)' S^-1 (w - m) / 2 / scale

    @property
    def is_bounded(self) -> bool:
        return (self.lower, self.upper) != (-sp.oo, sp.oo)

    @property
    def is_quadratic(self) -> bool:
        return not self.curvature.has(sp.Symbol(self.name))

    @property
    def is_kinked(self) -> bool:
        return self.l1 != 0 or self.is_bounded

    @property
    def at_zero(self) -> tuple[sp.Expr, sp.Expr]:
        """The curvature and the slope at 0, which settle a quadratic. For any other penalty, zeros."""
        if not self.is_quadratic:
            return ZERO, ZERO
        return self.curvature, substitute(self.slope, {sp.Symbol(self.name): ZERO})


@dataclass(frozen=True)
class Minimise:
    """Minimise the sum of `loss` over the observations, plus the penalties. That is -log posterior / scale + const.

    The variables of the loss are eta, then `others`. For a softmax the loss is the cross-entropy, and is not given.
    """

    part: Regression
    penalties: tuple[Penalty, ...]
    requires: tuple[sp.Basic, ...] = ()  # of the data and the known values
    loss: sp.Expr = sp.S.Zero
    gradient: tuple[sp.Expr, ...] = ()
    hessian: tuple[tuple[sp.Expr, ...], ...] = ()
    scale: sp.Expr = sp.S.One
    log_density: sp.Expr = sp.S.Zero
    others: tuple[sp.Symbol, ...] = ()  # unknowns found together with the coefficients; sigma^2 stands for sigma
    domain: tuple[sp.Basic, ...] = ()  # conditions on eta and the other unknowns
    inside: tuple[float, ...] = ()  # values of eta and the others that meet them
    is_convex: bool = True
    softness: sp.Symbol | None = None  # rounds the kinks of the loss, and is taken to 0
    squares: tuple[sp.Expr, sp.Expr] | None = None  # (weight, target), if the loss is weight*(target - eta)^2
    rest: Any = None  # the scalar derivation of the remaining unknowns, which takes eta as data


@dataclass(frozen=True)
class ByLevel:
    """Run each level's scalar estimator on each of its cells. Other levels' values are passed on as data or knowns."""

    part: Grouped
    derivations: tuple[Any, ...]  # a scalar derivation for each level
    alternate: bool  # repeat until nothing moves; otherwise a level does not depend on those after it
    whole: Any = None  # the scalar derivation of all the data as one cell, where its estimates are needed as a start
    starts: dict[str, float] = field(default_factory=dict)  # otherwise any allowed values of the unknowns


Stage = Counts | Gaussian | Proportions | Minimise | ByLevel
