"""Where the constants of a model make something happen: the scales that they set, and its thresholds."""

import math
from collections.abc import Iterable
from itertools import combinations

import sympy as sp

from derive.algebra.nodes import Entry, symbols_in
from derive.algebra.terms import find, substitute
from derive.model.distributions import Distribution
from derive.model.model import Model
from derive.model.names import base_of

PLAIN = (0.2, 5)  # ordinary draws reach the numbers in this range
MAX_SCALES = 24


def formulas_of(model: Model) -> sp.Tuple:
    densities = [law.density for law in (*model.observations, *model.priors)]
    return sp.Tuple(*densities, model.likelihood or sp.S.One, *model.conditions, *model.statistics.values())


def scales_of(formulas: sp.Basic, constants: Iterable[float] = ()) -> list[float]:
    """Each constant may be a distance, a variance or the inverse of either. One scale stands for its neighbours."""
    numbers = [abs(float(number)) for number in (*constants, *find(formulas, sp.Rational))]
    remarkable = [number for number in numbers if 1e-100 < number < PLAIN[0] or PLAIN[1] < number < 1e100]
    scales: dict[int, float] = {}
    for power in (1, -1, 0.5, -0.5):
        for number in remarkable:
            scales.setdefault(round(math.log(number**power, 4)), number**power)
    return list(scales.values())[:MAX_SCALES]


def thresholds_of(formula: sp.Basic) -> list[sp.Expr]:
    """What is zero where a formula changes branch: t - 5 for max(t - 5, 0), |t - 5| or cases(a if t < 5, b)."""
    found = [node.args[0] for node in find(formula, sp.Abs)]
    found += [node.lhs - node.rhs for node in find(formula, sp.Rel)]
    found += [a - b for node in find(formula, (sp.Max, sp.Min)) for a, b in combinations(node.args, 2)]
    return [each for each in dict.fromkeys(found) if symbols_in(each)]


def centres_of(formula: sp.Basic) -> list[sp.Expr]:
    """The sums with a large or small constant, such as t - 500 in a bump or a pole."""
    return [node for node in find(formula, sp.Add) if symbols_in(node) and scales_of(node)]


def centres_at_edges(law: Distribution) -> list[sp.Expr]:
    """x - mu with x < 50 -> 50 - mu: what is zero where the bulk of the density meets an end or a branch of its own."""
    x = law.variable
    tests = [*law.support, *find(law.density, sp.Rel)]
    edges = [side for each in tests if x in each.args for side in each.args if side.is_number and side != 0]
    plain = symbols_in(law.density) - symbols_in(sp.Tuple(x, *find(law.density, Entry)))
    sums = [*find(law.density, sp.Add, [base_of(x)]), *(x - name for name in sorted(plain, key=str))]
    return [turn for edge in dict.fromkeys(edges) for node in sums if symbols_in(turn := substitute(node, {x: edge}))]
