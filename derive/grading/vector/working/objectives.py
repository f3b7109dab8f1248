"""Lines that state a likelihood, a prior, a posterior, a loss or a Lagrangian, judged by their slopes."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import islice, product

import numpy as np
import sympy as sp

from derive.algebra.nodes import Group, Product, log
from derive.algebra.terms import find, substitute
from derive.grading.lines import announced_role
from derive.grading.nodes import CONSTANT, Opaque, holds
from derive.grading.reading.statements import Side
from derive.grading.reading.syntax import spelled
from derive.grading.vector.nodes import Labelled, NotFinite, Optimum, SideBySide, label
from derive.grading.vector.working import moves
from derive.grading.vector.working.curves import LOSS_WORDS, MAX_READINGS, ROLES, Curves, Reading
from derive.grading.vector.working.findings import Finding, Line

BEST = label("J_best")  # what an arg max acts on


def head_of(curves: Curves, line: Line) -> sp.Expr | None:
    """The left side, or else what a definition, an arg max or the prose says that the formula is."""
    statement = line.statement
    values = [side.value for side in statement.sides]
    if heads := [each for each in values[:-1] if holds(each, Labelled) and not holds(each, Optimum)]:
        return heads[0] if all(isinstance(node, Labelled) for node in find(heads[0], Opaque)) else None
    name = spelled(statement.sides[0].tree) if statement.is_definition else ""
    is_lagrangian = curves.multipliers.constrains(values[0]) and holds(values[-1], sp.log)
    if name in ("RSS", "SSE", "MSE") or name and is_lagrangian:
        return label(name)
    is_estimate = values[0].is_Symbol and curves.scope.estimated_in(values[0]) or holds(values[0], Optimum)
    if is_estimate and any(holds(each, Optimum) for each in values):
        return BEST
    return (
        label("L")
        if (name or len(values) == 1) and announced_role(statement.formula) in ("likelihood", "posterior")
        else None
    )


def findings(curves: Curves, line: Line, head: sp.Expr) -> Iterator[Finding]:
    curve = find(head, Labelled)[0]
    role = "log-" * holds(head, sp.log) + ROLES.get(curve.letter, "objective")
    curves.is_lost = True
    for side in line.stated(head):
        optima = find(side.value, Optimum)
        if head != BEST or optima and optima[0].args[1:]:
            side = replace(side, value=substitute(side.value, {each: each.args[1] for each in optima}))
            role = "Lagrangian" if curves.multipliers.constrains(side.value) else role
            finding = line.judged(side, role, _Objective(curves, line, head, side).is_right)
            if curves.scope.unknowns_in(side.value):
                curves.note(head, side.value)
            curves.is_lost &= finding is None and curve.letter in ROLES
            yield finding


class _Objective:
    """One side, against each reading of the head."""

    def __init__(self, curves: Curves, line: Line, head: sp.Expr, side: Side) -> None:
        self.curves, self.scope, self.key, self.multipliers = curves, curves.scope, curves.key, curves.multipliers
        self.line, self.head, self.side, self.formula = line, head, side, side.value
        self.named: list[Labelled] = find(head, Labelled)
        self.listed = self.scope.unknowns_in(head)
        held = self.scope.unknowns_in(side.value) or [*(self.listed or self.key.hats)] * holds(side.value, Labelled)
        self.held = [unknown for unknown in held if unknown in self.listed] or held

    def is_right(self) -> bool | None:
        """None where the line says nothing that can be held against the model."""
        curve, scope, sentence = self.named[0], self.scope, set(self.line.statement.formula.words)
        is_own = "_" in curve.name or curve.letter not in ROLES  # it may be a part, such as a penalty
        is_lagrangian, has_data = self.multipliers.constrains(self.formula), scope.has_data(self.formula)
        is_other = set(scope.indices_in(self.formula)) != set(scope.indices_in(curve.args[1]))  # p(x_i | mu_k)
        if not self.held or is_other and curve.name in ("density", "prior"):
            return None
        if (
            not self.multipliers.solve(self.formula, self._pull, afresh=True)
            or is_lagrangian
            and self._needs_multiplier()
        ):
            return False
        of_lagrangian = [Reading(self.key.objective, factor="any")]
        options = [of_lagrangian if is_lagrangian else self.curves.readings(each, sentence) for each in self.named]
        if not all(options) or (has_data if curve.name == "prior" else is_own and not has_data):
            return None
        choices = list(islice(product(*options), MAX_READINGS))
        passed = [unknown for unknown in self.held if any(self._fits(choice, unknown) for choice in choices)]
        if passed == self.held or self._hides_the_rest(passed):
            self.curves.verified.add(curve.name)
            return True
        is_announced = not self.key.model.has_priors and bool(LOSS_WORDS & sentence)
        is_announced |= announced_role(self.line.statement.formula) == "posterior"
        return False if not is_own or is_announced or is_lagrangian or curve.name in self.curves.verified else None

    def _pull(self) -> float:
        """The slope at the estimate as that is scaled, which keeps its zeros. Of probabilities, the first row is."""
        at = moves.place(self.key, self.held, 0)
        scaling = {unknown: np.array(at[unknown]) for unknown in self.held}
        for unknown in self.key.on_simplex & scaling.keys():
            scaling[unknown].reshape(-1, at[unknown].shape[-1])[1:] = 0
        return float(moves.change(partial(self.scope.total, next(self.curves.written_out(self.formula))), at, scaling))

    def _needs_multiplier(self) -> bool:
        """Where the constraint holds, its term must be 0."""
        at, [name] = moves.place(self.key, self.held, 0.5), self.multipliers.held_by(self.formula)
        height = partial(self.scope.total, next(self.curves.written_out(self.formula)))
        return not np.isclose(height(at), height(at | {name: np.float64(0.37)}))

    def _fits(self, choice: tuple[Reading, ...], unknown: sp.Symbol) -> bool:
        key, curve, reading = self.key, self.named[0], choice[0]
        is_logged = any(node.has(curve) for node in find(self.head, sp.log))
        if not reading.is_product and (is_logged or _is_product(self.formula) and curve.name == "L"):
            return False
        meanings = {each: option.value for each, option in zip(self.named, choice, strict=True)}
        meanings |= {each: sp.S.One for each in self.named[1:] if self.curves.is_constant(each, unknown)}
        view = log if reading.is_product and not is_logged else Group
        truth = view(substitute(self.head, meanings))
        wanted = moves.slopes_of_the_model(self.scope, truth, unknown)
        for claim in map(view, self.curves.written_out(self.formula, unknown)):
            freedom = "none" if view is log else self._freedom(reading, claim, unknown)
            try:
                factor = moves.factor_of(moves.slopes(self.scope, claim, unknown), wanted)
            except NotFinite:
                continue  # it has no value where the model's has one
            if _allows(freedom, factor, key.sample_points[0][key.derivation.work.n]):
                if self.head == curve and not reading.is_product and "_" not in curve.name:
                    self.curves.note_factor(curve.name, -factor if curve.name == "NLL" else factor)
                return True
            is_profile = set(key.beside(unknown)) - set(self.scope.unknowns_in(claim))
            if (is_profile or freedom in ("any", "negative")) and self._shares_peak(claim, truth, unknown, freedom):
                return True
        return False

    def _freedom(self, reading: Reading, claim: sp.Expr, unknown: sp.Symbol) -> str:
        """A factor may go with a name that is left out, such as sigma, and ell may then be a sum of squares."""
        if reading.factor in ("any", "negative"):
            return reading.factor
        known = [sp.Symbol(name) for name, each in self.key.model.inputs.items() if each.kind == "known"]
        lost = self.scope.rests_on(reading.logarithm) - self.scope.rests_on(claim)
        if lost & set(self.key.beside(unknown)) and self.head == self.named[0] and self.head.name == "ell":
            return "any"
        is_scaled = lost & {*known, *self.key.beside(unknown)} or any(s.sign == "propto" for s in self.line.sides)
        return "positive" if is_scaled else "mean" if reading.factor == "none" else reading.factor

    def _shares_peak(self, claim: sp.Expr, truth: sp.Expr, unknown: sp.Symbol, freedom: str) -> bool:
        """A profile, or a loss on another scale, falls from the estimate wherever the model's objective does."""
        own, wanted, whole = (moves.rises(self.scope, each, unknown) for each in (claim, truth, self.key.objective))
        signs = set(np.sign(own * wanted)[whole < 0])
        is_peak = len(set(np.sign(wanted[whole < 0]))) == len(signs) == 1
        return is_peak and _allows("positive" if freedom in ("none", "mean") else freedom, signs.pop(), 1)

    def _hides_the_rest(self, passed: list[sp.Symbol]) -> bool:
        """A constant may stand for the terms that hold only the other unknowns, but not for some of them."""
        formula = self.formula.args[0] if isinstance(self.formula, Group) else self.formula
        is_open = not self.listed or formula.has(CONSTANT) or self.side.sign != "="
        has_parts = formula.is_Add or isinstance(formula, SideBySide) and _is_product(formula)
        parts = [set(self.scope.unknowns_in(each)) for each in (formula.args if has_parts else [formula])]
        return is_open and bool(passed) and all(part & set(passed) for part in parts if part & set(self.held))


def _is_product(formula: sp.Expr) -> bool:
    """Of densities, as against a sum of their logarithms."""
    factors = formula.args if formula.is_Mul or isinstance(formula, SideBySide) else [formula]
    return any(isinstance(each, (sp.exp, Product)) for each in factors)


def _allows(freedom: str, factor: float, count: float) -> bool:
    if freedom in ("none", "mean"):
        return bool(np.isclose(factor, [1, 1 / count if freedom == "mean" else 1], moves.TOLERANCE).any())
    return bool({"positive": factor, "negative": -factor}.get(freedom, abs(factor)) > 0)
