"""The verdict on an answer about vectors. Its results, estimating equations, objectives and gradients are judged."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import sympy as sp

from derive.algebra.nodes import Entry, symbols_in
from derive.errors import DeriveError
from derive.grading.nodes import Opaque, holds, minus
from derive.grading.question import asked, kept
from derive.grading.reading.statements import Side, Statement, read_work
from derive.grading.reading.syntax import Unreadable, factors_of, is_bracket, items
from derive.grading.results import is_rounded
from derive.grading.showing import read_as
from derive.grading.vector.claims import VectorClaim, arrays_of, claim_of, matches
from derive.grading.vector.question import Values, VectorKey
from derive.grading.vector.reader import IDENTITY, VectorReader
from derive.grading.vector.working import Working
from derive.grading.verdict import Counterexample, Verdict, unreadable

if TYPE_CHECKING:
    from derive.vector_derivation import VectorDerivation


class VectorMarking:
    def __init__(self, derivation: "VectorDerivation", text: str, ask: Any, inputs: Mapping[str, Any]) -> None:
        self.derivation, self.inputs = derivation, dict(inputs)
        self.key: VectorKey = kept(derivation, VectorKey)
        topics, wanted = asked(ask, list(derivation.model.sought))
        if topics or derivation.kind == "none":
            raise DeriveError("for a model with vectors or groups, derive checks only estimates that exist")
        self.asked = [unknown for unknown in self.key.hats if unknown.name in wanted or not wanted]
        self.work = read_work(text, self.key.words, VectorReader)
        given = {name: each for name, each in inputs.items() if name != "labels"}
        has_data = any(derivation.inputs.get(name) != "known" for name in given)
        self.given = derivation.function(inputs.get("labels"))(**given) if has_data else None

    def verdict(self) -> Verdict:
        try:
            results = self._results()
        except Unreadable as failure:
            return unreadable(self.work.text, failure)
        hatted = [
            failure for failure in self.work.failures if failure.is_of_result and not self._is_boxed_later(failure)
        ]
        wrong = min(
            (each for each in results.values() if each.verdict == "incorrect"),
            key=lambda each: each.line or 0,
            default=None,
        )
        if not results or (hatted and not wrong):
            return unreadable(
                self.work.text,
                next(iter([*hatted, *self.work.failures, *self.work.asides * (len(self.work.statements) < 4)]), None),
            )
        parts = {unknown.name: result.verdict == "correct" for unknown, result in results.items()}
        missing = [unknown.name for unknown in self.asked if unknown not in results]
        verdict = replace(wrong or Verdict("correct"), skips_working=self._has_working(len(results)))
        slip = Working(self.key, self.work).first_slip()
        if slip and (not wrong or slip.side.line <= (wrong.line or 0)):
            mistake = wrong.mistake if wrong else "working"
            verdict = replace(verdict, verdict="incorrect", mistake=mistake, line=slip.side.line, role=slip.role)
        return replace(verdict, parts=parts, missing=missing, reading=lambda: read_as(self.derivation, self.work, {}))

    def _has_working(self, results: int) -> bool:
        """Whether there are more equations than results."""
        lines = [each for each in self.work.statements if len(each.sides) > 1]
        return len(lines) + len(self.work.failures) + len(self.work.asides) > results or any(
            claim_of(each, self.key.hats | self.key.stacked) is None and not each.is_definition for each in lines
        )

    def _is_boxed_later(self, failure: Unreadable) -> bool:
        return any(
            "box" in each.formula.lead and each.formula.line > (failure.token.line or 0)
            for each in self.work.statements
        )

    def _results(self) -> dict[sp.Symbol, Verdict]:
        claims = [claim for each in self.work.statements if (claim := claim_of(each, self.key.hats))] or self._bare()
        finals = {
            unknown: own for unknown in self.asked if (own := _finals([c for c in claims if c.unknown == unknown]))
        }
        if self.derivation.kind == "numeric" and len(self.work.statements) > 2:  # `w_j = 0 implies ...`
            finals = {unknown: own for unknown, own in finals.items() if own[0].has_hat}
        results = {unknown: self._judged(own, finals) for unknown, own in finals.items()}
        results = self._stacked() | results
        return results | self._equations(results) if self.derivation.kind == "numeric" else results

    def _stacked(self) -> dict[sp.Symbol, Verdict]:
        claims = [claim for each in self.work.statements if (claim := claim_of(each, self.key.stacked))]
        results: dict[sp.Symbol, Verdict] = {}
        for claim in (claim for claim in claims if claim.has_hat):
            parts = self.key.rests_on(claim.unknown) & set(self.asked)
            formula = claim.sides[-1].value
            if not holds(formula, Opaque) and not self.key.rests_on(formula) & {
                *self.key.hats,
                *self.key.hats.values(),
            }:
                results |= dict.fromkeys(parts, self._miss(claim, claim.sides[-1]) or Verdict("correct"))
                if results and any(each.verdict != "correct" for each in results.values()):
                    break
        return results

    def _bare(self) -> list[VectorClaim]:
        """A formula on its own answers for the only unknown, and its free indices run over the entries."""
        bare = [each for each in self.work.statements if len(each.sides) == 1 and not each.is_supposed]
        if len(self.asked) > 1 or any(len(each.sides) > 1 and not each.is_definition for each in self.work.statements):
            return []
        bare = [each for each in bare if not each.sides[0].value.is_Symbol or len(bare) == 1]
        return [VectorClaim(self.asked[0], self._free(each.sides[0].value), 1, each.sides, each) for each in bare]

    def _free(self, formula: sp.Expr) -> tuple[sp.Symbol, ...]:
        return tuple(sorted(symbols_in(formula) - {*self.key.worlds[0], IDENTITY}, key=str)[:3])

    def _judged(self, claims: list[VectorClaim], finals: Mapping[sp.Symbol, list[VectorClaim]]) -> Verdict:
        hats, unknown = self.key.hats, claims[0].unknown
        plain = {other for other, own in finals.items() if not own[0].has_hat}
        for claim in claims:
            side = claim.sides[-1]
            held = self.key.rests_on(side.value)
            if holds(side.value, Opaque):
                return Verdict("incorrect", "restates", side.line)
            if held & {unknown, hats[unknown], *(hats.keys() - plain)}:
                return Verdict("incorrect", "holds-unknown", side.line)
            uses = [own[-1].sides[-1].value for other, own in finals.items() if held & {other, hats[other]}]
            if any(self.key.rests_on(formula) & {unknown, hats[unknown]} for formula in uses):
                return Verdict("incorrect", "circular", side.line)
            if strangers := set(self._free(side.value)) - set(claim.indices):
                raise Unreadable(
                    f"'{min(map(str, strangers))}' is not a name of the model or an index of the left side", side.tree
                )
            for each in (each for each in claim.sides if not holds(each.value, Opaque)):
                if (miss := self._miss(claim, each)) is not None:
                    return miss
        return Verdict("correct")

    def _miss(self, claim: VectorClaim, side: Side) -> Verdict | None:
        name = claim.unknown.name
        if self.given is not None and not symbols_in(side.value):
            return (
                None
                if _are_numbers_right(side, np.ravel(self.given[name]) ** claim.exponent)
                else Verdict("incorrect", line=side.line)
            )
        for at, world in enumerate(self.key.solved):
            truth = np.asarray(world[claim.unknown]) ** claim.exponent
            arrays = arrays_of(side.value, claim.indices, truth.shape, world)
            seen = []
            for array in arrays:
                if matches(array, truth):
                    break
                seen.append(array)
            else:
                fitting = next((array for array in seen if array.shape == truth.shape), None)
                return self._wrong(claim, side, at, fitting, truth)
        return None

    def _wrong(self, claim: VectorClaim, side: Side, at: int, array: Any, truth: Any) -> Verdict:
        if array is None:
            return Verdict("incorrect", "shape", side.line)
        name, world = claim.unknown.name, self.key.solved[at]
        count = world[self.derivation.work.n]
        lost = [
            1,
            *(np.size(world[other]) for other in self.key.hats),
            sum(np.size(world[u]) for u in self.key.hats) - 1,
        ]
        is_spread = claim.exponent == 2 or (
            truth.ndim == 2 and truth.shape == truth.T.shape and np.allclose(truth, truth.T)
        )
        rivals = [
            *(
                (mistake, found[name] ** claim.exponent)
                for mistake, found in self.key.rivals.items()
                if at == 0 and name in found
            ),
            *(("unbiased", truth * count / (count - k)) for k in lost if is_spread),
            ("reciprocal", 1 / truth),
            ("sign", -truth),
            *[("factor", truth * array.flat[0] / truth.flat[0])] * (truth.size > 1),
        ]
        mistake = next((mistake for mistake, rival in rivals if matches(array, rival)), None)
        place = np.unravel_index(np.argmax(~np.isclose(array, truth)), truth.shape)
        label = name + f"{[int(k) + 1 for k in place]}" * bool(place) + "^2" * (claim.exponent == 2)
        inputs = {key: np.asarray(each).tolist() for key, each in self.key.examples[at].inputs.items()}
        return Verdict(
            "incorrect", mistake, side.line, Counterexample(inputs, label, float(array[place]), float(truth[place]))
        )

    def _equations(self, stated: Mapping[sp.Symbol, Verdict]) -> dict[sp.Symbol, Verdict]:
        """An equation answers for the unknown that has its shape, if it holds at the estimate and not elsewhere."""
        results: dict[sp.Symbol, Verdict] = {}
        for statement in self.work.statements:
            if (residual := self._residual(statement)) is not None:
                for unknowns in [*([unknown] for unknown in self.asked), self.asked]:
                    is_claimed = not holds(statement.sides[0].value, Opaque) or statement.sides[-1].value == 0
                    if (is_right := self._solves(residual, unknowns)) is not None and (is_right or is_claimed):
                        verdict = (
                            Verdict("correct") if is_right else Verdict("incorrect", line=statement.sides[-1].line)
                        )
                        results = (
                            dict.fromkeys(unknowns, verdict) | results
                            if is_right
                            else results | dict.fromkeys(unknowns, verdict)
                        )
                        break
        return {u: each for u, each in results.items() if u not in stated or stated[u].mistake == "holds-unknown"}

    def _residual(self, statement: Statement) -> sp.Expr | None:
        sides = [side.value for side in statement.sides if not holds(side.value, Opaque)]
        if statement.sides[0].value == Opaque(sp.Symbol("gradient")) and sides and sides[-1] != 0:
            sides = [sides[-1], sp.S.Zero] if {"zero", "root"} & set(self.work.words) else []
        if (
            len(sides) < 2
            or statement.is_definition
            or statement.is_supposed
            or statement.formula.is_inline
            and sides[-1] != 0
        ):
            return None
        residual = minus(sides[-2], sides[-1])
        if holds(residual, sp.sign) or (isinstance(sides[0], Entry) and sides[-1] == 0):
            return None  # the conditions at a kink hold entry by entry, and are left to a person
        return residual if self.key.rests_on(residual) & {*self.key.hats, *self.key.hats.values()} else None

    def _solves(self, residual: sp.Expr, unknowns: list[sp.Symbol]) -> bool | None:
        """None if it has another shape, or is an identity."""
        indices, verdicts = self._free(residual), []
        for world, solved in zip(self.key.worlds, self.key.solved, strict=True):
            shape = np.shape(world[unknowns[0]]) if len(unknowns) == 1 else (sum(np.size(world[u]) for u in unknowns),)
            moved: Values = world | {hat: world[unknown] for unknown, hat in self.key.hats.items()}
            here, there = (next(arrays_of(residual, indices, shape, each), None) for each in (solved, moved))
            if (
                here is None
                or there is None
                or np.squeeze(here).shape != shape
                or self.derivation.model.index in indices
                or np.abs(there).max() < 1e-9
            ):
                return None
            verdicts.append(bool(np.all(np.abs(here) < 1e-5 * np.abs(there))))
        return all(verdicts)


def _finals(claims: list[VectorClaim]) -> list[VectorClaim]:
    """Those in boxes, or else those with hats, or else the last."""
    boxed = [claim for claim in claims if "box" in claim.statement.formula.lead[-2:]]
    hatted = [claim for claim in claims if claim.has_hat and not holds(claim.sides[-1].value, Opaque)]
    unhatted = [
        claim
        for claim in claims
        if not claim.statement.formula.is_inline or len(claims) == 1 and claim.statement.formula.words[-1:] != ["with"]
    ]
    return boxed or hatted or unhatted[-1:]


def _are_numbers_right(side: Side, truth: Any) -> bool:
    bracket = factors_of(side.tree)[0].children[0]
    is_list = is_bracket(bracket) and len(items(bracket)) > 1
    parts = [Side(*pair, "=") for pair in zip(side.value.args, items(bracket), strict=False)] if is_list else [side]
    array = next(arrays_of(side.value, (), truth.shape, {}), np.array([])).ravel()
    if len(array) != len(truth):
        return False
    rounded = (
        [is_rounded(part, each) for part, each in zip(parts, truth, strict=False)]
        if len(parts) == len(truth)
        else False
    )
    return bool(np.all(np.isclose(array, truth, 1e-6, 1e-9) | rounded))
