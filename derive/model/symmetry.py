"""Where several values of a parameter give the same model, the one that is reported: its sign, or its turn.

These conventions hold only where nothing that the user wrote tells the values apart.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

import sympy as sp

from derive.algebra.bounds import above, beyond, limits
from derive.algebra.calculus import derivative
from derive.algebra.collecting import expand
from derive.algebra.logs import logarithm
from derive.algebra.nodes import relation
from derive.algebra.signs import Facts
from derive.algebra.terms import depends, factors, find, is_negated, rewrite, substitute, ungroup
from derive.model.distributions import Distribution, is_named_as_sd
from derive.model.space import only_squared


@dataclass(frozen=True)
class Symmetries:
    laws: Sequence[Distribution]  # the observations, and the priors that count
    likelihood: sp.Expr
    bounds: Sequence[sp.Basic]  # as the user stated them

    def positive(self, names: Sequence[sp.Symbol], sought: Collection[sp.Symbol]) -> list[sp.Symbol]:
        """Those that occur only as their square; and spreads whose sign another unknown, such as rho, can take."""
        found = [name for name in names if self.is_only_squared(name) and self._may_be_positive(name)]
        spreads = [name for name in names if name in sought and name not in found and self._is_in_a_variance(name)]
        others = [name for name in names if name in sought and name not in (*found, *spreads)]
        partners = [group for count in (1, 2) for group in combinations(others, count)]
        return found + [name for name in spreads if any(self._flips_with(name, group) for group in partners)]

    def is_only_squared(self, name: sp.Symbol) -> bool:
        return only_squared(name, self._formulas(name))

    def _formulas(self, name: sp.Symbol) -> list[sp.Basic]:
        """All but those of its own prior."""
        laws = (law for law in self.laws if law.variable != name)
        return [self.likelihood, *(each for law in laws for each in (law.density, *law.support, *_cuts(law)))]

    def _is_in_a_variance(self, name: sp.Symbol) -> bool:
        return any(name**2 in factors(law.arguments["var"]) for law in self.laws if "var" in law.arguments)

    def _flips_with(self, name: sp.Symbol, others: Sequence[sp.Symbol]) -> bool:
        is_same = all(_flipped(each, [name, *others]) == _flipped(each, []) for each in self._formulas(name))
        return is_same and self._may_be_positive(name, others)

    def _may_be_positive(self, name: sp.Symbol, others: Sequence[sp.Symbol] = ()) -> bool:
        """Whether each allowed negative value has a positive twin that is allowed too, and no less probable."""
        priors = [law for law in self.laws if law.variable == name]
        bounds = [each for each in self.bounds if depends(each, [name, *others])]
        bounds += [each for law in priors for each in (*law.support, *_cuts(law))]
        if Facts(bounds).nonnegative(name):
            return True
        lower, upper = limits(name, bounds, Facts())
        is_spread = is_named_as_sd(name) or any(name in law.spreads for law in self.laws)
        if is_spread and not any(map(Facts().negative, lower)) and not any(map(Facts().nonpositive, upper)):
            bounds = [each for each in bounds if not depends(each, [name])]  # sigma < 5 speaks of a positive sigma
        twin = Facts([above(name, 0, True), *(_flipped(each, [name, *others]) for each in bounds)])
        return all(map(twin.holds, bounds)) and all(_favours_positive(law) for law in priors)

    def turns(self, sought: Collection[sp.Symbol]) -> Iterator[sp.Basic]:
        """One turn for each angle of a periodic family: from its stated end, if it has one, or else about 0."""
        periodic = [law for law in self.laws if law.family and law.family.periodic]
        angles = sp.Tuple(*(each for law in periodic for each in (law.variable, law.arguments["mean"])))
        for name in (name for name in sought if depends(angles, [name])):
            if (period := self._period(name)) is None:
                continue
            lower, upper = limits(name, self.bounds, Facts())
            if lower and not upper:
                yield relation(sp.Le, name, lower[0] + period)
            elif upper and not lower:
                yield relation(sp.Le, upper[0] - period, name)
            elif not any(depends(each, [name]) for each in self.bounds):
                yield from (relation(sp.Le, -period / 2, name), relation(sp.Le, name, period / 2))

    def _period(self, name: sp.Symbol) -> sp.Expr | None:
        whole = sp.Tuple(self.likelihood, *(each for law in self.laws for each in (law.density, *law.support)))
        waves = find(whole, (sp.sin, sp.cos), [name])
        rates = [ungroup(derivative(wave.args[0], name)) for wave in waves]
        if depends(substitute(whole, dict.fromkeys(waves, sp.Dummy())), [name]) or not all(
            r.is_Rational for r in rates
        ):
            return None
        return 2 * sp.pi / abs(sp.gcd_list(rates))


def _cuts(law: Distribution) -> list[sp.Basic]:
    return [beyond(law.variable, end, side) for side, end in law.cuts]


def _flipped(formula: sp.Basic, names: Sequence[sp.Symbol]) -> sp.Basic:
    def upright(node: sp.Basic) -> sp.Basic:
        is_even = isinstance(node, (sp.Abs, sp.cos)) and is_negated(node.args[0])
        return node.func(-node.args[0], evaluate=False) if is_even else node

    return rewrite(substitute(formula, {name: -name for name in names}), upright)


def _favours_positive(prior: Distribution) -> bool:
    name = prior.variable
    if _flipped(prior.density, [name]) == _flipped(prior.density, []):
        return True
    facts = Facts([*prior.requires, above(name, 0, True)])
    log_density = logarithm(prior.density, Facts(prior.requires), [name])
    return facts.nonnegative(expand(log_density - _flipped(log_density, [name])))
