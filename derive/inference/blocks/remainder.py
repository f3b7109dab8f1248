"""The numbers that are left to find once the arrays have their best values: a scalar problem in a few statistics."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import sympy as sp

from derive.algebra.bounds import above
from derive.algebra.indexed.nodes import Dot, unindexed
from derive.algebra.nodes import Total, symbols_in
from derive.algebra.notation import call, equals
from derive.algebra.signs import Facts
from derive.algebra.terms import depends, find, substitute, terms_in
from derive.errors import UnsupportedError
from derive.inference.blocks.block import Part
from derive.inference.blocks.embedding import passage, spelled_out
from derive.inference.blocks.scalar import ScalarBlock
from derive.inference.blocks.working import ArrayWorking, up_to_a_constant
from derive.inference.claims import Holds
from derive.inference.points import at_values
from derive.inference.stages import Assign, OnNumbers
from derive.inference.steps import Step, step
from derive.model.factors import Factor
from derive.model.settling import settled


@dataclass(frozen=True)
class Remainder:
    move: OnNumbers
    steps: list[Step]
    estimates: dict[str, sp.Expr]


def stays_a_law(factor: Factor, part: Part) -> bool:
    """Whether it is a scalar family in nothing but numbers and columns of data."""
    is_plain = not factor.law.is_array and not factor.meanings and not find(factor.law.density, Dot)
    return is_plain and not factor.symbols & set(part.arrays)


def solve_remainder(
    part: Part, work: ArrayWorking, unknowns: Sequence[sp.Symbol], profile: sp.Expr, best: Mapping[sp.Symbol, sp.Expr]
) -> Remainder:
    """`profile` is the sum of the factors that hold the other unknowns, where those have their `best` values.

    It is written entry by entry, and its sums must not hold the unknowns that are left.
    """
    model, profile = part.model, terms_in(profile, unknowns)
    laws = [
        each for each in part.factors if stays_a_law(each, part) and each.symbols & set(part.unknowns) <= {*unknowns}
    ]
    others = [each for each in part.factors if each not in laws]
    moves_a_support = any(depends(sp.Tuple(*each.law.support), unknowns) for each in others)
    if find(profile, Total, unknowns) or moves_a_support:
        raise UnsupportedError("the remaining unknowns do not come out of the sums", part.factors[0].law.span)
    sums = _outermost_sums(profile)
    hats = {name: work.hat(name) for name in best}
    shown = {node: work.shown(substitute(node, hats)) for node in sums}
    names = {node: work.define(shown[node], "Q" if _is_of_squares(node) else "T", "R", "S") for node in sums}
    typed, span = substitute(profile, names), others[0].law.span
    bounds = [above(names[node], 0, False) for node in sums if _is_never_negative(node, part)]
    bounds += [above(axis.size, 1, False) for axis in model.axes if depends(typed, [axis.size])]
    bounds += [each for each in model.implied if symbols_in(each) <= {*unknowns, *symbols_in(typed)}]
    observed, priors = ([each.law for each in laws if each.is_prior == side] for side in (False, True))
    sizes = {index: size for index, size in model.sizes.items() if any(index in law.indices for law in observed)}
    declared = model.declared.narrowed(observed, priors, unknowns, sizes, (sp.exp(typed, evaluate=False), span))
    block = ScalarBlock(settled(replace(declared, constraints=[*declared.constraints, *((b, span) for b in bounds)])))

    meanings = {name: node for node, name in names.items()}
    inputs = [Assign(name, meanings.get(name, name)) for name in (*block.model.known, *block.model.singles)]
    inputs += [Assign(x.base, x, ((x.indices[0], sizes[x.indices[0]]),)) for x in block.model.data]
    meaning = at_values(work.shown(sp.Add(*(each.total for each in others))), best)
    label = call("ell", *unknowns)
    work.unshown.append(Holds(equals(label, up_to_a_constant(typed)), {label: meaning}, unknowns=unknowns))
    naming = step("write_names", names=[Holds(equals(names[node], shown[node])) for node in sums]) if sums else ""
    with_prior = step("with_its_prior", found=list(best)) if any(each.is_prior for each in others) else ""
    opening = step("what_is_left", unknowns=unknowns, found=list(best), names=naming, prior=with_prior)
    steps = passage(block, model, opening, {}, True)
    estimates = {name: spelled_out(formula, block) for name, formula in block.estimates.items()}
    for name, formula in estimates.items() if block.kind == "closed" else ():
        work.hat(name, formula)
    return Remainder(OnNumbers(block, tuple(inputs)), steps, estimates)


def _outermost_sums(expr: sp.Basic) -> list[sp.Expr]:
    return [expr] if isinstance(expr, Total) else list(dict.fromkeys(s for a in expr.args for s in _outermost_sums(a)))


def _is_of_squares(node: sp.Expr) -> bool:
    return any(power.exp == 2 for power in find(node, sp.Pow)) or len(find(node, Total)) > 2


def _is_never_negative(node: sp.Expr, part: Part) -> bool:
    """A quadratic form in the inverse of a covariance is not, nor is a sum of terms that are not."""
    if any(each.law.is_array for each in part.factors):
        return _is_of_squares(node)
    while isinstance(node, Total):
        node = node.body
    known = (unindexed(each) for factor in part.factors for each in factor.conditions)
    inner = {each: sp.Dummy() for each in find(node, Total)}
    return Facts(known).nonnegative(unindexed(substitute(node, inner)))
