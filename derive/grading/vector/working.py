"""Lines that state an objective or its gradient, judged by their slopes on a path that ends at the estimate."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
import sympy as sp

from derive.algebra.nodes import symbols_in
from derive.grading.nodes import CONSTANT, Opaque, holds
from derive.grading.reading.calls import CURVES
from derive.grading.reading.statements import Side, Statement, Work
from derive.grading.reading.syntax import spelled
from derive.grading.vector.claims import arrays_of
from derive.grading.vector.question import FAILURES, STEP, VectorKey
from derive.grading.verdict import Slip
from derive.model.vector.parts import Grouped

# Left sides, as they are spelled. Second derivatives and values at an estimate match none of these.
CURVE = rf"(?P<name>(?P<minus>-)?(?P<log>log)?(?P<letter>{'|'.join(CURVES)}|J|p|P))(?P<of>\((?!.*hat)[^()]*\))?"
GRADIENTS = (
    "gradient(?:{0})?" + CURVE,
    "frac(?:partial|d)" + CURVE + "(?:partial|d){0}(?P<index>[jk])?",
    "frac(?:partial|d)(?:partial|d){0}(?P<index>[jk])?" + CURVE,
)
PART_OF_A_RANGE = re.compile(r"(sum|prod)[a-z]=([02-9]|1[A-Za-z]-1)")  # the reader takes each sum to be whole
LOSS_WORDS = {"loss", "cost", "negative", "error", "minimise", "minimize", "objective"}
ROLES = {"L": "likelihood", "ell": "log-likelihood", "J": "loss", "NLL": "loss", "p": "likelihood"}


class Working:
    def __init__(self, key: VectorKey, work: Work) -> None:
        self.key, self.work, self.loss = key, work, key.derivation.loss
        self.stated: dict[str, list[Side]] = {}  # the right forms of each objective so far
        self.prose: set[str] = set()

    def first_slip(self) -> Slip | None:
        with np.errstate(all="ignore"):
            return next((slip for each in self.work.statements for slip in self._slips(each)), None)

    def _slips(self, statement: Statement) -> Iterator[Slip]:
        self.prose |= {word.lower() for word in statement.formula.words}
        if statement.is_supposed or statement.is_interval or statement.condition is not None:
            return
        head, curve = spelled(statement.sides[0].tree), None
        if holds(statement.sides[0].value, Opaque) or statement.is_definition:
            curve = re.fullmatch(CURVE, head)
        sides = list(filter(self._is_plain, statement.sides[1:]))
        if curve and statement.sides[1:] and not sides:  # it may now stand for something else
            self.stated.pop(curve["name"], None)
        for side in sides:
            with suppress(*FAILURES):  # it has no value, so it is not judged
                if curve and (role := self._role(curve)):
                    if not self._is_objective(curve, role, side, statement):
                        yield Slip(side, role)
                    self.stated.setdefault(curve["name"], []).append(side)
                elif any(self._is_no_gradient(head, unknown, side, statement) for unknown in self.key.hats):
                    yield Slip(side, "derivative")

    def _is_plain(self, side: Side) -> bool:
        """A lambda that the text does not define may be scaled otherwise than ours."""
        held = self.key.rests_on(side.value)
        is_open = self.loss and any(name.name in self.loss.strengths for name in symbols_in(side.value))
        return bool(held & set(self.key.hats)) and not (
            is_open
            or PART_OF_A_RANGE.search(spelled(side.tree))
            or holds(side.value, Opaque)
            or held & set(self.key.hats.values())
        )

    def _role(self, curve: re.Match[str]) -> str | None:
        if curve["letter"] not in "pP":
            return ROLES.get("ell" if curve["log"] else CURVES.get(curve["letter"], curve["letter"]))
        left, _, right = (curve["of"] or "").strip("()").partition("|")
        if left in ("D", "X", "y") and set(right.split(",")) & set(self.key.model.sought):
            return "log-likelihood" if curve["log"] else "likelihood"
        is_posterior = set(left.split(",")) <= set(self.key.model.sought) and set(right.split(",")) & {*"DXxy"}
        return "posterior" if is_posterior and self.key.model.has_priors else None

    def _slopes(self, formula: sp.Expr, unknown: sp.Symbol, as_log: bool = False) -> Any:
        """At three places on the path, and then just before and just after the estimate."""
        shape, path = np.shape(self.key.worlds[0][unknown]), self.key.path(unknown)
        heights = np.array([_finite(next(arrays_of(formula, (), shape, at), np.nan)).item() for at in path])
        if not heights.all():  # a product has underflowed
            raise ArithmeticError
        return np.diff(np.log(heights) if as_log else heights)[[0, 2, 4, 6, 7]] / STEP

    def _is_objective(self, curve: re.Match[str], role: str, side: Side, statement: Statement) -> bool:
        held = [unknown for unknown in self.key.hats if unknown in self.key.rests_on(side.value)]
        held = [unknown for unknown in held if unknown.name in (curve["of"] or "")] or held
        enough = any if side.value.has(CONSTANT) else all  # `const` may hide the terms in the other unknowns
        is_partial = len(self.key.rests_on(side.value) & set(self.key.hats)) < len(self.key.hats)
        may_be_loss = curve["letter"] == "L" or is_partial or bool(self.prose & LOSS_WORDS)
        is_loss = role == "loss" or may_be_loss and not curve["log"]
        is_scaled = any(each.sign != "=" for each in statement.sides[1:]) or len(held) < len(self.key.hats)
        sign = -1 if curve["minus"] or curve["letter"] == "NLL" else 1
        return any(
            enough(self._fits(sign * self._slopes(side.value, each, as_log), each, is_loss, is_scaled) for each in held)
            for as_log in ([False] if curve["log"] or role == "loss" else [False, True])
        )

    def _fits(self, slopes: Any, unknown: sp.Symbol, is_loss: bool, is_scaled: bool) -> bool:
        model, count = self.key.model, self.key.worlds[0][self.key.derivation.work.n]
        factor = _factor(slopes, self._slopes(self.key.derivation.log_likelihood, unknown))
        if np.isclose(factor, [1, 1 / count], 1e-4).any() or factor > 0 and is_scaled or is_loss and abs(factor) > 0:
            return True
        if not (is_loss or is_scaled or model.has_priors):
            return False
        factor = _factor(slopes, -self._slopes(self.loss.total, unknown)) if self.loss else np.nan
        # A profile or a posterior is known by its peak, unless that may lie on a bound.
        may_be_bounded = any(isinstance(part, Grouped) for part in model.parts)
        has_peak = slopes[-2] * slopes[-1] <= 0 and (is_loss or slopes[-2] >= 0)
        return bool(factor > 0 or is_loss and factor < 0 or has_peak or may_be_bounded)

    def _is_no_gradient(self, head: str, unknown: sp.Symbol, side: Side, statement: Statement) -> bool:
        spelling, path = re.escape(unknown.name.replace("_", "")), self.key.path
        found = next(filter(None, (re.fullmatch(each.format(spelling), head) for each in GRADIENTS)), None)
        shape = np.shape(self.key.worlds[0][unknown])
        is_placed = len(self.key.hats) == 1 or spelling in re.sub(CURVE + "$", "", head.removeprefix("gradient"))
        if not found or not is_placed or len(shape) > 1 or not (forms := self.stated.get(found["name"])):
            return False
        indices = tuple(sp.Symbol(each) for each in [found.groupdict().get("index")] if each)
        way = (path(unknown)[1][unknown] - path(unknown)[0][unknown]) / STEP
        rows = [_finite(next(arrays_of(side.value, indices, shape, at), np.nan)) for at in path(unknown)[:6]]
        slopes = np.reshape([np.sum(row.reshape(shape) * way) for row in rows], (3, 2)).mean(1)
        # A factor may be dropped beside a zero, or have come in with a line that was not read.
        unread = [each.token.line or 0 for each in (*self.work.failures, *self.work.asides)]
        is_scaled = any(each.value == 0 or each.sign != "=" for each in statement.sides[1:]) or any(
            forms[-1].line < line < side.line for line in unread
        )
        is_scaled |= not set(self.key.hats) & self.key.rests_on(side.value) <= self.key.rests_on(forms[-1].value)
        factors = [_factor(slopes, self._slopes(form.value, unknown)) for form in forms]
        if found["letter"] != "J":  # the text may have dropped a factor from the form that it stated
            factors.append(_factor(slopes, self._slopes(self.key.derivation.log_likelihood, unknown)))
        return not any(abs(factor - 1) < 1e-4 or is_scaled and abs(factor) > 0 for factor in factors)


def _finite(array: Any) -> Any:
    if not np.isfinite(array).all():
        raise ArithmeticError
    return np.asarray(array)


def _factor(slopes: Any, truth: Any) -> float:
    """NaN unless they are in proportion."""
    ratios = slopes[:3] / truth[:3]
    return float(ratios[0]) if np.allclose(ratios, ratios[0], 1e-4, 0) else np.nan
