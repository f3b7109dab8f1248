"""Maximise over one unknown at a time. Each move is best for all values of the rest, so the result is global."""

import sympy as sp

from derive.algebra.collecting import TooManyTerms
from derive.algebra.nodes import Best, Total
from derive.algebra.terms import base_and_exponent, depends, factors, find, is_negated, size, terms, ungroup
from derive.inference.problem import Line, Optimum
from derive.inference.progress import Progress
from derive.inference.relaxation import relax
from derive.inference.steps import NoEstimate
from derive.inference.strategies import maximise_along
from derive.inference.strategies.normal_equations import solve_together

LONGEST_PROFILE = 30  # a longer formula, put into the objective, would only make the rest unreadable
MOST_TIED = 5  # with seven coefficients of least squares, putting one into the others would never finish
PLAIN, LINKED, AWKWARD, HOPELESS = range(4)


def eliminate(progress: Progress) -> Progress:
    """Go on until every unknown is solved or no strategy applies. The plainest moves come first."""
    while progress.left.unknowns and _advanced(progress):
        pass
    return progress


def _advanced(progress: Progress) -> bool:
    grades: dict[sp.Symbol, int] = {}
    return (
        _move(progress, PLAIN, grades)
        or solve_together(progress)
        or _move(progress, LINKED, grades)
        or relax(progress, eliminate)
        or _move(progress, AWKWARD, grades)
    )


def _move(progress: Progress, worst: int, grades: dict[sp.Symbol, int]) -> bool:
    """Solve for the first unknown whose best value is no worse than a grade. `grades` remembers earlier attempts."""
    problem = progress.left
    edges = sp.Tuple(*(each for each in problem.constraints if depends(each, problem.work.model.observed)))
    for unknown in sorted(problem.unknowns, key=lambda unknown: not depends(edges, [unknown])):
        if grades.get(unknown, worst) > worst:
            continue
        restore = problem.work.checkpoint()
        finite = unknown in problem.work.model.choices
        line = Line(problem, unknown, {1: [], -1: []}) if finite else Line.through(problem, unknown)
        try:
            optimum = line and maximise_along(line)
        except TooManyTerms:
            optimum = None
        except NoEstimate as proof:
            raise NoEstimate([*progress.unboxed(), *proof.steps], proof.need, dict(progress.values)) from None
        grades[unknown] = _grade(optimum, line) if line and optimum else HOPELESS
        if line and optimum and grades[unknown] <= worst:
            if problem.work.judge.accepts(line.maximiser(sp.Dummy(), optimum)):
                progress.advance({unknown: optimum.value}, optimum, line.nonempty())
                return True
            grades[unknown] = HOPELESS  # a formula that the samples do not confirm is left to the numeric route
        restore()
    return False


def _grade(optimum: Optimum, line: Line) -> int:
    """How much harder this value makes the rest."""
    value, others, model = optimum.value, line.others, line.work.model
    if not depends(value, others) or all(other in model.choices for other in others):
        return PLAIN
    radicals = [node for node in find(value, sp.Pow, others) if node.exp == sp.S.Half and node.base.is_Add]
    if radicals or find(value, (Best, sp.Piecewise, sp.Max, sp.Min), others) or size(value) > LONGEST_PROFILE:
        return HOPELESS
    if find(value, Total, others):
        return AWKWARD
    powers = (base_and_exponent(factor) for term in terms(ungroup(value)) for factor in factors(term))
    is_whole = all(term.as_coeff_Mul()[0].is_Integer for term in terms(ungroup(value)))
    if is_whole and all(b in model.sizes.values() for b, power in powers if is_negated(power)):
        return PLAIN
    has_earlier = len(others) + 1 < len(model.sought)
    return LINKED if sum(depends(value, [other]) for other in others) + has_earlier <= MOST_TIED else HOPELESS
