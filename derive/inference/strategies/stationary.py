"""Set the score to zero and solve, where that leaves a linear or a quadratic equation."""

from dataclasses import dataclass, field

import sympy as sp

from derive.algebra.calculus import derivative
from derive.algebra.inverses import invert
from derive.algebra.nodes import Group, Total, cases, greatest, least, relation, sqrt
from derive.algebra.notation import equals, slope
from derive.algebra.rational import factored
from derive.algebra.terms import (
    ONE,
    ZERO,
    common_factor,
    denominator,
    depends,
    distribute,
    factored_out,
    factors,
    find,
    gather,
    group,
    is_negated,
    shortest,
    substitute,
    terms,
    ungroup,
)
from derive.inference.problem import Line, Optimum
from derive.inference.steps import Need, Step, step
from derive.inference.strategies.edges import edges_of
from derive.inference.strategies.polynomial import Polynomial, as_polynomial


def stationary(line: Line) -> Optimum | None:
    """a/t - b/(1 - t) = 0 -> a*(1 - t) = b*t -> a = (a + b)*t -> t = a/(a + b)"""
    moves = _rearranged(line)
    if moves is None:
        return None
    polynomial = as_polynomial(moves[-1].expr, line.unknown, line.facts)
    if polynomial is None or (edges := edges_of(line, polynomial)) is None:
        return None
    steps = [line.differentiated(), *_checked(moves, line)]
    named, naming = (
        line.work.with_short_sums(sp.Tuple(*polynomial.coefficients))
        if _is_reused(line, polynomial)
        else (polynomial.coefficients, [])
    )
    variable = polynomial.variable
    if len(named) == 2:
        root, solving = _linear(variable, named[0], -named[1], moves[-1].expr)
    else:
        root, solving = _quadratic(line, variable, *(polynomial.direction * each for each in named))
    root = line.work.with_means(root)
    line.work.judge.equal(polynomial.at(root) + polynomial.coefficients[0], polynomial.coefficients[0], "the root")
    steps += [*naming, *solving]
    best = least(greatest(root, *edges.clips[1]), *edges.clips[-1])
    value = invert(variable, best, line.unknown, line.facts)[0]  # type: ignore[index]
    if best != root:
        steps += [step("clip", equals(variable, root)), step("clipped")]
    elif variable != line.unknown:
        steps.append(step("undo", equals(variable, root), variable=variable))
        line.work.judge.equal(substitute(variable, {line.unknown: value}), root, "the inverse")
    else:
        steps.append(step("isolate" if len(named) == 2 else "admissible_root", unknown=line.unknown))
    return Optimum(value, steps, [_why_maximum(line, edges.needs, best != root)], edges.needs, smooth=True)


def _is_reused(line: Line, polynomial: Polynomial) -> bool:
    """Sums earn a name if the root holds several of them and other unknowns have been or will be solved."""
    return len(line.work.model.sought) > 1 and len(find(sp.Tuple(*polynomial.coefficients), Total)) > 1


@dataclass(frozen=True)
class _Move:
    """An equation `expr` = 0, which is `factor` times the score."""

    rule: str
    expr: sp.Expr
    factor: sp.Expr
    details: dict = field(default_factory=dict)


def _rearranged(line: Line) -> list[_Move] | None:
    """Clear the denominators, open the sums, and divide by what cannot vanish. Every factor used is positive."""
    moves, expr, factor = [], line.score, ONE
    if find(line.opened(expr), Total, [line.unknown]):
        return None
    for rule in ("clear", "open_sums", "clear_again", "cancel"):
        by = ONE
        if rule == "open_sums":
            changed = line.opened(expr)
            changed = sp.Add(*map(_without_lone_bracket, terms(changed))) if changed != expr else expr
        elif rule == "cancel":
            if as_polynomial(expr, line.unknown, line.facts):
                break
            by = 1 / _positive_part(whole := factored(expr, line.facts), line)
            changed = ungroup(whole * by)
        else:
            below = denominator(expr) if rule == "clear" or depends(denominator(expr), [line.unknown]) else ONE
            if not (direction := line.facts.direction(below)):
                return None
            by = direction * below / _positive_part(common_factor(distribute(below, expr))[0], line)
            changed = distribute(by, expr)
        if changed != expr or rule == "clear":
            expr, factor = changed, factor * by
            moves.append(_move(rule, expr, factor, by))
    return moves


def _move(rule: str, expr: sp.Expr, factor: sp.Expr, by: sp.Expr) -> _Move:
    divides = by != 1 and by * denominator(by) == 1
    if rule == "open_sums":
        return _Move(rule, expr, factor)
    kind = "keep" if by == 1 else "divide" if divides else "multiply"
    return _Move(
        f"{'set_to_zero' if rule == 'clear' else 'then'}_{kind}", expr, factor, {"factor": 1 / by if divides else by}
    )


def _without_lone_bracket(term: sp.Expr) -> sp.Expr:
    number, rest = term.as_coeff_Mul()
    return number * ungroup(rest) if isinstance(rest, Group) else term


def _positive_part(product: sp.Expr, line: Line) -> sp.Expr:
    signed = [(line.facts.direction(factor), factor) for factor in factors(product) if 0 not in line.facts.sign(factor)]
    return sp.Mul(*(direction * factor for direction, factor in signed if direction))


def _sides(expr: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
    left = sp.Add(*(term for term in terms(expr) if not is_negated(term)))
    return (left, left - expr) if left != 0 else (-expr, ZERO)


def _checked(moves: list[_Move], line: Line) -> list[Step]:
    for move in moves:
        line.work.judge.equal(move.expr, move.factor * line.score, "the stationarity equation")
    return [step(move.rule, equals(*map(_bare, _sides(move.expr))), **move.details) for move in moves]


def _bare(side: sp.Expr) -> sp.Expr:
    return side.args[0] if isinstance(side, Group) else side


def _linear(variable: sp.Expr, constant: sp.Expr, slope_: sp.Expr, before: sp.Expr) -> tuple[sp.Expr, list[Step]]:
    """constant = slope*variable"""
    if all(map(is_negated, terms(slope_))):
        constant, slope_ = -constant, -slope_
    top, bottom = (
        sp.Mul(shared, Group(rest) if rest.is_Add else rest) for shared, rest in map(common_factor, (constant, slope_))
    )
    collected = _bare(Group(slope_) * variable if slope_.is_Add else slope_ * variable), _bare(constant)
    is_new = {ungroup(side) for side in collected} != {ungroup(side) for side in _sides(before)} and slope_ != 1
    root = shortest(top / bottom, _quotient(constant, slope_))
    return _bare(root), [step("collect", equals(*collected), variable=variable)] * is_new


def _quotient(top: sp.Expr, bottom: sp.Expr) -> sp.Expr:
    return (Group(top) if top.is_Add else top) / (Group(bottom) if bottom.is_Add else bottom)


def _quadratic(line: Line, variable: sp.Expr, c: sp.Expr, b: sp.Expr, a: sp.Expr) -> tuple[sp.Expr, list[Step]]:
    """The root of a*u**2 + b*u + c at which it falls through zero."""
    turn = -1 if line.outside.nonpositive(a) or is_negated(factored_out(ungroup(a))) else 1
    a, b, c = (factored_out(ungroup(turn * each)) for each in (a, b, c))
    radical = sqrt(group(b) ** 2 - 4 * a * c)
    root = _quotient(-ungroup(b) - turn * radical, 2 * a)
    if 0 in line.outside.sign(a) and line.bounds[1] and line.bounds[-1]:
        root = cases((root, relation(sp.Ne, ungroup(a), 0)), (-c / b, sp.true))
    return root, [step("quadratic", equals(a * variable**2 + b * variable + c, 0), variable=variable)]


def _why_maximum(line: Line, needs: list[Need], clipped: bool) -> Step:
    """Concavity where the second derivative shows it plainly; otherwise the one change of sign."""
    unknown, facts = line.unknown, line.facts.given(*(need.condition for need in needs))
    if len(line.work.model.sought) == 1 and not clipped:
        curvature = gather(line.opened(derivative(line.score, unknown)), [unknown])
        if all(facts.nonpositive(term) for term in terms(curvature)):
            line.work.judge.derivative(line.score, unknown, curvature)
            return step("concave", equals(slope(line.problem.label, unknown, unknown), curvature))
    rule = "sign_change_for_each" if line.others else "sign_change"
    return step("clipped_peak" if clipped else rule, unknown=unknown, others=line.others)
