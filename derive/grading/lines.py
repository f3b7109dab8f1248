"""The lines of a worked solution, each judged against the model and not against the line before."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import combinations, product

import numpy as np
import sympy as sp

from derive.algebra.nodes import Entry, Reduction, symbols_in
from derive.algebra.terms import find
from derive.grading.comparison import Slack, View, mostly, same
from derive.grading.curves import Meanings, as_product, density_of, is_family, is_product, label
from derive.grading.nodes import CONSTANT, EITHER_SIGN, At, Curve, Opaque, Rate, holds, minus, over
from derive.grading.question import Question
from derive.grading.reading.statements import Side, Statement
from derive.grading.samples import Batch

LOSS_WORDS = {"negative", "loss", "minimise", "minimize", "cost"}
ROLES = {"L": "likelihood", "ell": "log-likelihood", "posterior": "posterior", "prior": "prior", "score": "derivative"}


@dataclass(frozen=True)
class Slip:
    side: Side
    role: str  # likelihood, log-likelihood, posterior, derivative, equation, remark or result
    residual: sp.Expr | None = None  # what would be zero at the estimate, were this line right


def order_of(expr: sp.Basic) -> int:
    """How often a curve is differentiated."""
    return isinstance(expr, Rate) + max(map(order_of, expr.args), default=0)


class Lines:
    def __init__(self, question: Question) -> None:
        self.question, self.unknowns = question, question.model.sought
        self.moving = {*self.unknowns, *question.words.hats.values()}
        self.options = question.key.readings
        self.bound: Meanings = {}  # the curves that the student has written out, once they are seen to be right
        self.found: dict[sp.Symbol, sp.Expr] = {}  # unknown -> what the student last set it to

    def note_value(self, unknown: sp.Symbol, value: sp.Expr) -> None:
        if unknown in self.unknowns and unknown not in symbols_in(value) and not holds(value, Curve, Opaque):
            self.found = {**{u: v for u, v in self.found.items() if u != unknown}, unknown: value}

    def slip_in(self, statement: Statement) -> Slip | None:
        if is_family(statement.sides[-1].value) or statement.is_law:
            return self._law(statement)
        if holds(statement.sides[0].value, Opaque):
            return self._remark(statement)
        sides = [side for side in statement.sides if not holds(side.value, Opaque)]
        if (
            sides
            and isinstance(head := sides[0].value, At)
            and not order_of(head)
            and not symbols_in(head.args[2])
            and len(self.unknowns) == 1
        ):
            return None  # L(0) = 0
        if len(sides) > 1 and self._is_new(head := sides[0].value):
            is_score = head.args[0] == label("U") or "score" in statement.formula.words[-4:]
            if (
                is_score
                and sides[1].value != 0
                and not self._agrees(Curve(label("score"), *self.unknowns), sides[1], statement, 0)
            ):
                return Slip(sides[1], "score", sides[1].value)
            if not holds(sides[1].value, Curve) and (slip := self._announced(sides[1], statement)):
                return slip
            self.bound[head.args[0]] = sides[1].value if sides[1].value != 0 else head
            self.bound = {name: value for name, value in self.bound.items() if not self._loops(name, value)}
        sides = [side for side in sides if all(self._is_known(curve) for curve in find(side.value, Curve))]
        labelled = next((side for side in sides if holds(side.value, Curve, Rate)), None)
        if len(statement.sides) == 1 and sides and not labelled:
            return self._announced(sides[0], statement)
        return self._labelled(labelled, sides, statement) if labelled else self._plain(sides, statement)

    def _is_new(self, head: sp.Expr) -> bool:
        return isinstance(head, Curve) and head.args[0] not in self.options

    def _loops(self, name: sp.Symbol, value: sp.Expr) -> bool:
        """A function of the student's may rest on the customary curves only."""
        return name not in self.options and any(curve.args[0] not in self.options for curve in find(value, Curve))

    def _is_known(self, curve: Curve) -> bool:
        return curve.args[0] in self.options or curve.args[0] in self.bound

    def _batches(self) -> list[Batch]:
        return [*self.question.samples.moderate[:1], *filter(None, [self.question.given])]

    def _labelled(self, head: Side, sides: list[Side], statement: Statement) -> Slip | None:
        """L = ..., ln p(theta | x) = ... or ell' = ... = 0"""
        zero = next((at for at, side in enumerate(sides) if side.value == 0 and at > sides.index(head)), len(sides))
        claims = [side for side in sides[:zero] if side is not head and side.value != 0]
        order, has_zero = order_of(head.value), any(side.value == 0 for side in sides)
        name = next((curve.args[0].name[:-2] for curve in find(head.value, Curve)), "")
        role = "derivative" if order else ROLES.get(name, "density" if label(name) in self.options else "formula")
        for side in claims:
            if not self._agrees(head.value, side, statement, order):
                return Slip(
                    side, role, side.value if order == 1 else None if order else Rate(side.value, self.unknowns[0])
                )
        if has_zero and (order == 1 or label(name) not in self.options or name == "score"):
            for side in [*claims[-1:], *sides[zero + 1 :]]:
                if not holds(side.value, Curve) and not self.is_equation(side.value):
                    return Slip(
                        replace(side, tree=max(side, sides[min(zero, len(sides) - 1)], key=lambda s: s.line).tree),
                        "equation",
                        side.value,
                    )
        return None

    def _announced(self, side: Side, statement: Statement) -> Slip | None:
        """`The log-likelihood is`, and then a formula without a left side."""
        words = statement.formula.words
        roles = [word for word in words[-7:] if word in ("likelihood", "posterior", "derivative", "score")]
        is_stated = (
            roles
            and words[-1] in ("is", ":", "equals")
            and not {
                "ratio",
                "proportional",
                "equivalent",
                "maximising",
                "maximizing",
                "minimising",
                "minimizing",
                "mean",
                "mode",
                "term",
            }
            & set(words)
        )
        if not is_stated or not symbols_in(side.value) & set(self.unknowns) or side.value.is_Symbol:
            return None
        curves = [Curve(label(name), *self.unknowns) for name in ("ell", "NLL")]
        slopes = [Rate(curves[0], unknown) for unknown in self.unknowns]
        heads = (
            curves
            if roles[-1] in ("likelihood", "posterior")
            else [*slopes, *(Rate(s, u) for s in slopes for u in self.unknowns)]
        )
        bound, is_right = dict(self.bound), any(self._agrees(head, side, statement, order_of(head)) for head in heads)
        self.bound = bound
        return None if is_right else Slip(side, roles[-1])

    def _agrees(self, head: sp.Expr, side: Side, statement: Statement, order: int) -> bool:
        is_bare = isinstance(head, Curve)
        for meanings in self._meanings(head, side.value, statement):
            slack = self._slack(head, side, meanings, order)
            for view in self._views(head, side.value, statement):
                seen = {name: self._under(view, meaning) for name, meaning in meanings.items()}
                if self._same(head, side.value, seen, slack, view):
                    is_whole = is_bare and len(head.args) > len(self.unknowns) and view == View()
                    if (
                        is_whole
                        and not holds(side.value, Curve)
                        and head.args[0].name in ("L()", "ell()")
                        and not self._is_single(side.value)
                    ):
                        logged = as_product(sp.log(side.value, evaluate=False))
                        self.bound[head.args[0]] = logged if slack == "factor" else side.value
                    return True
            if order == 2 and self.is_equation(minus(head, side.value), meanings):
                return True  # the second derivative at the estimate
        return False

    def _same(self, left: sp.Expr, right: sp.Expr, meanings: Meanings, slack: Slack, view: View) -> bool:
        verdicts = [same(batch, left, right, meanings, slack, view) for batch in self._batches()]
        return any(verdicts) or (view == View() and verdicts[0] is None)

    def _slack(self, head: sp.Expr, side: Side, meanings: Meanings, order: int) -> Slack:
        if order or isinstance(head, Curve) and holds(meanings[head.args[0]], Rate):
            return "factor" if side.sign == "propto" else "none"
        return "factor" if is_product(head, meanings) else "both" if side.sign == "propto" else "term"

    def _is_single(self, expr: sp.Expr) -> bool:
        """Whether it is about one observation."""
        return bool(symbols_in(expr) & self.question.model.sizes.keys()) and holds(expr, Entry)

    def _meanings(self, head: sp.Expr, claim: sp.Expr, statement: Statement) -> Iterator[Meanings]:
        """A curve that is being written out may be any of its usual meanings. Later it is what the student wrote."""
        names = list(dict.fromkeys(curve.args[0] for curve in find(sp.Tuple(head, claim), Curve)))[:4]
        choices = []
        for name in names:
            is_defined = isinstance(head, Curve) and head.args[0] == name
            usual = self.options.get(name, [])
            if is_defined and name.name in ("L()", "ell()"):
                usual = [*usual, *self.options[label("one")] * (self._is_single(claim) and not holds(claim, Reduction))]
                usual += self.options[label("NLL")] * bool(LOSS_WORDS & set(statement.formula.lead))
            elif name.name in ("L()", "ell()") and not isinstance(head, Rate) or name.name == "ell()":
                usual = usual[: len(usual) // 2]
            choices.append([self.bound[name]] if name in self.bound and not (is_defined and usual) else usual)
        defaults = {name: options[0] for name, options in self.options.items() if options}
        return (defaults | dict(zip(names, choice, strict=True)) for choice in product(*choices))

    def _views(self, head: sp.Expr, claim: sp.Expr, statement: Statement) -> Iterator[View]:
        listed = [u for u in self.unknowns if any(u in curve.args for curve in find(head, Curve))]
        subsets = [[*subset] for count in (0, 1, 2, 3) for subset in combinations(list(self.found.items())[-3:], count)]
        has_hats = any(symbols_in(side.value) & (self.moving - set(self.unknowns)) for side in statement.sides)
        ranges = [(), *((each,) for each in statement.ranges[::-1])]
        for replaced, within in product(subsets, ranges):
            if len(replaced) < len(self.unknowns):
                yield View(tuple(replaced[::-1]), within)
        yield from [View(hats_move=True)] * has_hats
        if 0 < len(listed) < len(self.unknowns):
            yield View(moving=listed)
        absent = [u for u in self.unknowns if u not in listed or u not in symbols_in(claim)]
        if 0 < len(absent) < len(self.unknowns):
            yield View(tuple((u, self.question.words.hats[u]) for u in absent))

    def _under(self, view: View, meaning: sp.Expr) -> sp.Expr:
        """A profile moves the replaced unknowns along with the others, also inside a derivative."""
        for unknown, value in view.replaced[::-1]:
            meaning = At(meaning, unknown, value)
        return meaning

    def _plain(self, sides: list[Side], statement: Statement) -> Slip | None:
        """Sides without a label are an identity, or an equation that the estimate satisfies."""
        for left, right in zip(sides, sides[1:], strict=False):
            held = symbols_in(left.value) | symbols_in(right.value)
            slacks: list[Slack] = (
                ["factor", "both"] if right.sign == "propto" else ["term"] if CONSTANT in held else ["none"]
            )
            if any(
                same(batch, left.value, right.value, {}, slack, View()) for slack in slacks for batch in self._batches()
            ):
                continue
            residual = minus(left.value, right.value)
            if held & self.moving:
                if right.sign == "propto" or not self.is_equation(residual):
                    return Slip(right, "equation", residual)
            elif self._is_about_data(left, right, statement) and not self.is_equation(residual):
                return Slip(right, "formula")
        return None

    def _is_about_data(self, left: Side, right: Side, statement: Statement) -> bool:
        """As against `n = 10`, or a case that the prose is discussing."""
        return not statement.formula.is_inline and holds(left.value, Reduction) and holds(right.value, Reduction)

    def is_equation(self, residual: sp.Expr, meanings: Meanings | None = None) -> bool:
        """Whether it is zero at the estimate, wherever that is a root of the score or lies on one branch."""
        samples, given = self.question.samples, self.question.given
        signs = (1, -1) if EITHER_SIGN in symbols_in(residual) else (1,)
        for batch in (*samples.moderate, *filter(None, [given])):
            zero = np.any(
                [batch.vanishes(residual, {**(meanings or {}), EITHER_SIGN: np.full(1, s)}) for s in signs], 0
            )
            if batch is given:
                return bool(zero.all()) and _has_numbers(residual, self.question) or self._is_score(residual)
            parts = [batch.interior, *batch.branches]
            if any(mostly(zero, part, least=min(5, batch.count)) for part in parts):
                return True
        return self._is_score(residual)

    def _is_score(self, residual: sp.Expr) -> bool:
        """A score may be set to zero even where it has no root, as at a kink or under a bound."""
        objective = self.question.derivation.objective.problem.objective
        if all(batch.interior.all() for batch in self.question.samples.moderate) and not holds(objective, sp.Abs):
            return False
        ratios = (
            over(residual, Rate(objective, unknown)) for unknown in self.unknowns if unknown in symbols_in(residual)
        )
        batch = self.question.samples.moderate[0]
        return any(_keeps_sign(batch, ratio) for ratio in ratios)

    def _law(self, statement: Statement) -> Slip | None:
        """A family whose arguments hold the data is the posterior, in whichever parametrisation the course uses."""
        side, words = statement.sides[-1], statement.formula.words
        is_posterior = is_family(side.value) and self.question.model.priors and len(self.unknowns) == 1
        if not is_posterior or "predictive" in words or "new" in words or symbols_in(side.value) & self.moving:
            return None
        truth = self.options[label("posterior")][0]
        densities = [density_of(side.value, self.unknowns[0], last) for last in (1, -1, 2)]
        is_right = any(density is None or self._same(truth, density, {}, "factor", View()) for density in densities)
        is_meant = "posterior" in words or "|" in statement.formula.lead[-1:] and "new" not in statement.formula.tokens
        return Slip(side, "posterior") if is_meant and not is_right else None

    def _remark(self, statement: Statement) -> Slip | None:
        """I(theta) may be that of one observation, unless the information is the question."""
        known = self.question.key.remarks
        head, *others = statement.sides
        if not all(node in known for node in find(head.value, Opaque)):
            return None
        each = {node: known[Opaque(sp.Symbol("I_1"), *node.args[1:])] for node in known if node.name == "I"}
        for side in others:
            if all(node in known for node in find(side.value, Opaque)) and not holds(side.value, Curve):
                options = [known] if "fisher" in self.question.topics else [known, known | each]
                if not any(self._same(head.value, side.value, meanings, "none", View()) for meanings in options):
                    return Slip(side, "remark")
        return None


def _has_numbers(residual: sp.Expr, question: Question) -> bool:
    """Whether the numbers of the exercise stand in for its data."""
    return not holds(residual, Reduction, Entry) or any(number > 2 for number in residual.atoms(sp.Rational))


def _keeps_sign(batch: Batch, ratio: sp.Expr) -> bool:
    """Whether the ratio of an equation to the score is free of the data, so that it only clears a denominator."""
    point = {unknown: value[:1, :1] for unknown, value in batch.points.items()}
    point |= {batch.hats[unknown]: value for unknown, value in point.items()}
    point |= {name: batch.values[name][:1] for name in batch.model.known}
    values = batch.of(ratio, point, 2)[0]
    judged = np.isfinite(values) & (values != 0) & (np.abs(values) < 1e6)
    middle = np.median(values[judged]) if judged.any() else np.nan
    return mostly(np.abs(values - middle) <= 1e-4 * np.abs(middle), judged, least=3)
