"""Compares formulas by value, at sample points. It allows for the rounding that it can measure, and no more."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np
import sympy as sp

from derive.algebra.nodes import Entry, all_of, symbols_in
from derive.algebra.printing.text import TextPrinter
from derive.algebra.terms import find
from derive.errors import CheckError
from derive.inference.points import Difference, SamplePoints, Values

if TYPE_CHECKING:
    from derive.inference.steps import Claim, Step

TOLERANCE, OF_DIFFERENCES = 1e-10, 1e-8  # relative
SAFETY = 20  # how many times its measured rounding a value may be off
TELLING = 1e-3  # a point with more relative doubt than this confirms nothing


class Judge:
    """A claim stands if it is false at no sample point, and seen to hold at one at least."""

    def __init__(self, points: SamplePoints, more: Callable[[], SamplePoints] | None = None) -> None:
        """`more` makes further points, for a claim about a region that the first ones miss."""
        self.points, self._more = points, more and cache(more)
        self._batches = [points]
        self.confirmed: set[object] = set()

    def batches(self) -> Iterator[SamplePoints]:
        yield self.points
        if self._more:
            self._batches = [self.points, self._more()]
            yield self._more()

    def forget(self) -> None:
        """For when names are taken back."""
        self.confirmed.clear()
        for points in self._batches:
            points.forget()

    def confirm(self, steps: Iterable["Step"]) -> None:
        """The one gate between a derivation and its reader."""
        self.require(*(claim for each in steps for claim in each.all_claims()))

    def require(self, *claims: "Claim") -> None:
        for claim in claims:
            if not self.accepts(claim):
                raise CheckError.unconfirmed(TextPrinter().show(claim.line))

    def accepts(self, claim: "Claim") -> bool:
        if claim not in self.confirmed and claim.holds(self):
            self.confirmed.add(claim)
        return claim in self.confirmed

    def compares(
        self,
        left: sp.Expr,
        sign: str,
        right: sp.Expr,
        where: Sequence[sp.Basic] = (),
        modulo: Sequence[sp.Symbol] = (),
        given: Values | None = None,
    ) -> bool:
        """Whether left = right, or <= or >=, where the conditions hold; up to a term without the `modulo` unknowns."""
        if left == right and sign == "=":
            return True
        both = sp.Tuple(left, right)
        tolerance = OF_DIFFERENCES if find(both, Difference) else TOLERANCE
        for batch in self.batches():
            verdicts = []
            for points in _at_each_index(batch.moved(given) if given else batch, both):
                places = [points, points.elsewhere(modulo)] if modulo else [points]
                verdicts.append(_verdict(places, left, sign, right, where, tolerance))
            if False in verdicts or True in verdicts:
                return False not in verdicts
        return False


def _at_each_index(points: SamplePoints, formulas: sp.Basic) -> list[SamplePoints]:
    """A line about x[i] or w[k] is tried at two places, once with its indices equal and once with them unequal."""
    free = sorted(points.lacks(formulas), key=str)
    if not free:
        return [points]
    indices = symbols_in(sp.Tuple(*(index for entry in find(formulas, Entry) for index in entry.indices)))
    if not indices.issuperset(free):
        return []
    return [points.at_indices(dict(zip(free, places, strict=False))) for places in ([2] * 9, [1, 2] * 9)]


@np.errstate(all="ignore")
def _verdict(
    places: list[SamplePoints], left: sp.Expr, sign: str, right: sp.Expr, where: Sequence[sp.Basic], tolerance: float
) -> bool | None:
    """None if no point tells. With two places, the changes between them are compared."""

    def measured(expr: sp.Expr, side: int = 0) -> Any:
        first, *second = ((points.rounded(side) if side else points).of(expr) for points in places)
        return first - second[0] if second else first

    points, a, b = places[0], measured(left), measured(right)
    if sign == "=" and not points.is_alike(a, b):
        return False
    gap = np.where(a == b, 0, {"=": np.abs(a - b), "<=": a - b, ">=": b - a}[sign])
    scale = points.magnitude(a) + points.magnitude(b)
    is_close = gap <= tolerance * scale
    is_off = gap > tolerance * scale
    if not np.any(is_off):
        return True if np.any(is_close) else None
    doubt = SAFETY * sum(points.spread(a, measured(left, s)) + points.spread(b, measured(right, s)) for s in (1, -1))
    variables = {node.args[1] for node in find(sp.Tuple(left, right), Difference)}
    slopes = [side for side in (left, right) if not find(side, Difference)]
    doubt = doubt + SAFETY * sum(points.bend(slope, variable) for slope in slopes for variable in variables)
    is_explained = ~(gap > tolerance * scale + doubt)
    if np.any(~is_explained & _inside(places, where, gap)):
        return False
    is_telling = (doubt <= TELLING * scale) | (np.isfinite(doubt) & ((a == 0) | (b == 0)))
    return True if np.any(is_close | (is_off & is_explained & is_telling)) else None


def _inside(places: list[SamplePoints], conditions: Sequence[sp.Basic], like: Any) -> Any:
    inside: Any = True
    for points in places:
        holds = points.of(all_of(*(each for each in conditions if not points.lacks(each))))
        inside = inside & (holds if np.shape(holds) == np.shape(like) else np.all(holds))
    return inside
