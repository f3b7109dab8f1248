"""The lines of a worked solution, each judged against the model and not against the line before."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations, product

import sympy as sp

from derive.algebra.nodes import Entry, Reduction, symbols_in
from derive.algebra.terms import find
from derive.grading.comparison import Slack, View, is_same, same
from derive.grading.curves import Meanings, as_product, is_family, is_product, label
from derive.grading.nodes import CONSTANT, At, Curve, Opaque, Rate, holds, minus
from derive.grading.question import Question
from derive.grading.reading.passages import Formula
from derive.grading.reading.statements import Side, Statement
from derive.grading.remarks import slip_in_law, slip_in_remark
from derive.grading.stationarity import is_equation
from derive.grading.verdict import Slip

LOSS_WORDS = {"negative", "loss", "minimise", "minimize", "cost"}
# After these words, a formula is only related to the curve that is named.
RELATED = {"ratio", "proportional", "equivalent", "mean", "mode", "term"}
RELATED |= {"maximising", "maximizing", "minimising", "minimizing"}
ROLES = {"L": "likelihood", "ell": "log-likelihood", "posterior": "posterior", "prior": "prior", "score": "derivative"}


def order_of(expr: sp.Basic) -> int:
    """How often a curve is differentiated."""
    return isinstance(expr, Rate) + max(map(order_of, expr.args), default=0)


def announced_role(formula: Formula) -> str | None:
    """What the prose says that a formula without a left side is."""
    words = formula.words
    roles = [word for word in words[-7:] if word in ("likelihood", "posterior", "derivative", "score")]
    return roles[-1] if roles and words[-1] in ("is", ":", "equals") and not RELATED & set(words) else None


class Lines:
    def __init__(self, question: Question) -> None:
        self.question, self.unknowns = question, question.model.sought
        self.moving = question.moving
        self.options = question.key.readings
        self.bound: Meanings = {}  # the curves that the student has written out, once they are seen to be right
        self.found: dict[sp.Symbol, sp.Expr] = {}  # unknown -> what the student last set it to

    def note_value(self, unknown: sp.Symbol, value: sp.Expr) -> None:
        if unknown in self.unknowns and unknown not in symbols_in(value) and not holds(value, Curve, Opaque):
            self.found = {**{u: v for u, v in self.found.items() if u != unknown}, unknown: value}

    def slip_in(self, statement: Statement) -> Slip | None:
        if is_family(statement.sides[-1].value) or statement.is_law:
            return slip_in_law(self.question, statement)
        if holds(statement.sides[0].value, Opaque):
            return slip_in_remark(self.question, statement)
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

    def _labelled(self, head: Side, sides: list[Side], statement: Statement) -> Slip | None:
        """L = ..., ln p(theta | x) = ... or ell' = ... = 0"""
        zero = next((at for at, side in enumerate(sides) if side.value == 0 and at > sides.index(head)), len(sides))
        claims = [side for side in sides[:zero] if side is not head and side.value != 0]
        order, has_zero = order_of(head.value), any(side.value == 0 for side in sides)
        name = next((curve.args[0].name[:-2] for curve in find(head.value, Curve)), "")
        role = "derivative" if order else ROLES.get(name, "density" if label(name) in self.options else "formula")
        for side in claims:
            if not self._agrees(head.value, side, statement, order):
                slope = side.value if role == "derivative" else Rate(side.value, self.unknowns[0])
                return Slip(side, role, slope if order < 2 else None)
        if has_zero and (order == 1 or label(name) not in self.options or name == "score"):
            for side in [*claims[-1:], *sides[zero + 1 :]]:
                if not holds(side.value, Curve) and not is_equation(self.question, side.value):
                    return Slip(
                        replace(side, tree=max(side, sides[min(zero, len(sides) - 1)], key=lambda s: s.line).tree),
                        "equation",
                        side.value,
                    )
        return None

    def _announced(self, side: Side, statement: Statement) -> Slip | None:
        """`The log-likelihood is`, and then a formula without a left side."""
        role = announced_role(statement.formula)
        if not role or not symbols_in(side.value) & set(self.unknowns) or side.value.is_Symbol:
            return None
        curves = [Curve(label(name), *self.unknowns) for name in ("ell", "NLL")]
        slopes = [Rate(curves[0], unknown) for unknown in self.unknowns]
        heads = (
            curves
            if role in ("likelihood", "posterior")
            else [*slopes, *(Rate(s, u) for s in slopes for u in self.unknowns)]
        )
        bound, is_right = dict(self.bound), any(self._agrees(head, side, statement, order_of(head)) for head in heads)
        self.bound = bound
        return None if is_right else Slip(side, role)

    def _agrees(self, head: sp.Expr, side: Side, statement: Statement, order: int) -> bool:
        is_bare = isinstance(head, Curve)
        for meanings in self._meanings(head, side.value, statement):
            slack = self._slack(head, side, meanings, order)
            for view in self._views(head, side.value, statement):
                seen = {name: self._under(view, meaning) for name, meaning in meanings.items()}
                if is_same(self.question, head, side.value, seen, slack, view):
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
            if order == 2 and is_equation(self.question, minus(head, side.value), meanings):
                return True  # the second derivative at the estimate
        return False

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
        if has_hats:
            yield View(hats_move=True)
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
                same(batch, left.value, right.value, {}, slack, View())
                for slack in slacks
                for batch in self.question.for_lines
            ):
                continue
            residual = minus(left.value, right.value)
            if held & self.moving:
                if right.sign == "propto" or not is_equation(self.question, residual):
                    return Slip(right, "equation", residual)
            elif self._is_about_data(left, right, statement) and not is_equation(self.question, residual):
                return Slip(right, "formula")
        return None

    def _is_about_data(self, left: Side, right: Side, statement: Statement) -> bool:
        """As against `n = 10`, or a case that the prose is discussing."""
        return not statement.formula.is_inline and holds(left.value, Reduction) and holds(right.value, Reduction)
