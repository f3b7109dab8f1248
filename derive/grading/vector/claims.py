"""Which statements give an estimate for a vector or for its entries, and which of those are the answer."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import permutations
from typing import Any

import sympy as sp

from derive.algebra.nodes import Entry, Group, symbols_in
from derive.algebra.vector.nodes import Stacked, Table, entry, over
from derive.algebra.vector.shapes import NoValue
from derive.grading import hedges
from derive.grading.claims import ANNOUNCING, ESTIMATE_WORDS, IN_PASSING
from derive.grading.nodes import Named
from derive.grading.reading.passages import Formula
from derive.grading.reading.spellings import OTHER_TAGS
from derive.grading.reading.statements import CONDITIONAL, Side, Statement
from derive.grading.reading.syntax import leaves
from derive.grading.vector.nodes import Listed, Turned
from derive.grading.vector.question import Sample
from derive.grading.vector.scope import Scope

# In a sentence with one of these, an equation may be about another estimator or a special case.
REMARKS = {"if", "when", "unbiased", "compare", "compared", "limit", "tends", "recover", "recovers", "reduces", "case"}
REMARKS |= {"start", "starting", "initialise", "initialize", "would", "note", "whereas", "unlike", "large", "small"}
OF_THE_MLE = {"mle", "ml", "ols", "ordinary", "without"}


@dataclass(frozen=True)
class VectorClaim:
    target: sp.Expr  # an unknown, a list of several, or one entry
    unknowns: tuple[sp.Symbol, ...]
    indices: tuple[sp.Symbol, ...]
    exponent: int  # 2 for sigma^2
    sides: list[Side]
    statement: Statement
    has_hat: bool = True
    is_alternative: bool = False  # it follows another answer with `or`

    @property
    def number(self) -> int | None:
        """2 for theta_2, which only the exercise's own data give a meaning."""
        return next((int(at) for at in getattr(self.target, "indices", ()) if at.is_Integer), None)


def is_remark(scope: Scope, side: Side, sentence: set[str]) -> bool:
    marks = {leaf.lower() for leaf in leaves(side.tree)}
    is_of_mle = scope.key.model.has_priors and bool((sentence | marks) & OF_THE_MLE) and "map" not in sentence | marks
    return is_of_mle or bool(sentence & REMARKS or marks & {tag.lower() for tag in OTHER_TAGS - {"mean", "new", "old"}})


def _target(scope: Scope, statement: Statement) -> VectorClaim | None:
    head, hats = statement.sides[0].value, scope.key.hats
    base, exponent = head.args if head.is_Pow else (head, 1)
    base = base.args[0] if isinstance(base, (Group, Turned)) else base
    name, indices = (base.base, base.indices) if isinstance(base, Entry) else (base, ())
    whole = scope.definitions.get(name, name)
    whole = whole.args[0] if isinstance(whole, Turned) else whole
    parts = (
        [part.args[0] if isinstance(part, Turned) else part for part in whole.args]
        if isinstance(whole, (Listed, Stacked))
        else [name]
    )
    unknowns = tuple(unknown for part in parts for unknown, hat in hats.items() if part in (unknown, hat))
    is_number = statement.sides[1:] and not symbols_in(statement.sides[-1].value) and not scope.work.failures
    fixed = [index for index in indices[:1] if isinstance(index, Named) or is_number and index.is_Integer]
    indices = indices[len(fixed) :]
    is_general = all(index.is_Symbol for index in indices) and len(set(indices)) == len(indices)
    if len(unknowns) < len(parts) or exponent not in (1, 2, -1) or not is_general or statement.is_definition:
        return None
    target = Listed(*unknowns) if len(unknowns) > 1 else entry(unknowns[0], *fixed)
    return VectorClaim(target, unknowns, indices, int(exponent), statement.sides[1:], statement, parts[0] not in hats)


def claims_in(scope: Scope) -> list[VectorClaim]:
    claims: list[VectorClaim] = []
    for before, statement in zip([None, *scope.work.statements], scope.work.statements, strict=False):
        words, sides = statement.formula.words, statement.sides
        if statement.is_supposed or statement.is_interval or CONDITIONAL - {"for"} & set(words[-1:]):
            continue
        is_other = hedges.is_alternative(statement.formula)
        is_new = hedges.replaces(statement.formula, scope.key.model.has_priors) and scope.has_data(sides[0].value)
        own = _target(scope, statement) if sides[1:] and all(side.sign == "=" for side in sides) else None
        if own and not _target(scope, replace(statement, sides=sides[-1:])):  # not `put in w = w_hat`
            claims.append(replace(own, is_alternative=is_other))
        elif (
            len(sides) == 1
            and (is_other or is_new and len(scope.key.hats) == 1)
            and claims
            and claims[-1].statement is before
        ):
            claims.append(replace(claims[-1], sides=sides, statement=statement, is_alternative=True))
        elif before and not own and (named := _announced(scope, before, statement)):
            claims.append(replace(named, sides=sides, statement=statement))
    return claims


def _announced(scope: Scope, before: Statement, statement: Statement) -> VectorClaim | None:
    """`The MLE of mu is ...`"""
    words = statement.formula.words
    named = _target(scope, before) if len(before.sides) == len(statement.sides) == 1 else None
    is_said = words[:1] in (["is"], [":"], ["equals"]) and words[-1] in ANNOUNCING and len(words) < 4
    return named if named and is_said and (named.has_hat or ESTIMATE_WORDS & set(before.formula.words)) else None


def bare_claims(scope: Scope, unknown: sp.Symbol) -> list[VectorClaim]:
    """A formula on its own answers for the only unknown, and its free indices run over the entries."""
    statements = scope.work.statements
    bare = [each for each in statements if len(each.sides) == 1 and not each.is_supposed]
    if len(statements) > 1:
        values = [each.sides[0].value for each in bare]
        bare = [
            s
            for s, v in zip(bare, values, strict=True)
            if _is_formula(v) and scope.has_data(v) and not scope.unknowns_in(v)
        ]
    bare = [each for each in bare[-1:] if hedges.CORRECTS.search(" ".join(each.formula.words))] or bare
    if scope.work.failures or any(len(each.sides) > 1 and not each.is_definition for each in statements):
        bare = [each for each in bare[-1:] if _is_offered(each.formula) and each is statements[-1]]
    indices = [tuple(sorted(scope.indices_in(each.sides[0].value), key=str)) for each in bare]
    return [VectorClaim(unknown, (unknown,), own, 1, each.sides, each) for each, own in zip(bare, indices, strict=True)]


def _is_formula(value: sp.Expr) -> bool:
    """As against a name that the prose mentions."""
    return not isinstance(value, (sp.Symbol, Entry, Turned))


def _is_offered(formula: Formula) -> bool:
    return "box" in formula.lead or bool(ESTIMATE_WORDS & set(formula.words)) and formula.words[-1] in ANNOUNCING


def final_claims(scope: Scope, claims: list[VectorClaim]) -> list[VectorClaim]:
    """Of those about one unknown: the boxed, or else the hatted, or else the last, each with its alternatives."""

    def is_solved(claim: VectorClaim) -> bool:
        value = claim.sides[-1].value
        is_open = scope.strangers_in(value) - set(claim.indices) or set(claim.unknowns) & set(scope.estimated_in(value))
        return scope.is_explicit(value) and not is_open

    def is_aside(claim: VectorClaim) -> bool:
        formula, head = claim.statement.formula, claim.statement.sides[0]
        in_passing = formula.is_inline and (claim.sides[-1].value == 0 or IN_PASSING & set(formula.words[-1:]))
        return bool(in_passing) or is_remark(scope, head, set(formula.words))

    claims = [claim for claim in claims if claim.is_alternative or not is_aside(claim)] or claims[-1:]
    last = max((at for at, claim in enumerate(claims) if is_solved(claim)), default=0)
    claims = [claim for at, claim in enumerate(claims) if at >= last or is_solved(claim)]  # the others lead up to it
    boxed = [claim for claim in claims if "box" in claim.statement.formula.lead[-2:]]
    hatted = [claim for claim in claims if claim.has_hat and scope.is_explicit(claim.sides[-1].value)]
    first = max((at for at, claim in enumerate(claims) if not claim.is_alternative), default=0)
    return boxed or ([c for c in claims if c in hatted or c.is_alternative] if hatted else claims[first:])


def arrays_of(
    scope: Scope, formula: sp.Expr, indices: tuple[sp.Symbol, ...], shape: tuple[int, ...], sample: Sample = 0
) -> Iterator[Any]:
    """Each way of reading it that has a value: theta_{jk} may have the class first or last."""
    if len(indices) > len(shape):
        return
    for order in permutations(indices):
        with suppress(NoValue):
            ranges = zip(order, map(sp.Integer, shape[: len(order)]), strict=True)
            yield scope.of(over(Table, formula, *ranges), sample=sample)
