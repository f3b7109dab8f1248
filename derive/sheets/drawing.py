"""Small, tidy numbers for one student and one problem.

A marker must be able to draw them again, on another machine and with a later derive. So nothing here may change what
is drawn. All chance comes from `random.random`, whose sequence Python promises to keep, and every value is a quantile
that is then rounded far more coarsely than floats differ. Data are passed over only for what is true of them.
"""

import math
import random
from collections.abc import Sequence
from hashlib import sha256
from typing import Any

import numpy as np
import sympy as sp

from derive.algebra.bounds import above
from derive.algebra.evaluate import Values, evaluate
from derive.algebra.nodes import Entry, symbols_in
from derive.algebra.terms import depends
from derive.errors import DataError, DeriveError, SearchError
from derive.model.distributions import Distribution
from derive.model.model import Model
from derive.model.names import base_of, in_drawing_order
from derive.numeric.predictive import uncensored
from derive.sheets.quantiles import Array, distribution, quantile
from derive.sheets.sheet import DEFAULT_SIZE, Problem

ATTEMPTS, CHOOSY_ATTEMPTS = 240, 120
LARGEST = 200  # of drawn data, unless the sheet sets the scale
WHOLES, TENTHS = (2, 3, 4, 5, 6), (0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8)
SIGNED, WIDE = (-2, -1, -0.5, 0.5, 1, 2), (-100, -10, -5, 0.001, 0.01, 0.05, 0.1, 0.9, 1.5, 10, 20, 50, 100, 1000)
COVARIATES, TRIALS, COUNTS, FLAGS = range(1, 10), range(5, 13), range(15, 61), (0, 1, 1)


def drawn_inputs(problem: Problem, key: str) -> dict[str, Any]:
    """Draw until the data have an estimate; at first, also until they make a typical exercise."""
    chance = random.Random(int.from_bytes(sha256(key.encode()).digest()))
    estimator, reason = problem.estimator, ""
    for attempt in range(ATTEMPTS):
        try:
            with np.errstate(all="ignore"):
                draw = _Draw(problem, chance, attempt)
                inputs, is_choosy = draw.inputs(), attempt < CHOOSY_ATTEMPTS
                if is_choosy and not draw.looks_typical():  # before the search, which may fail on such data
                    continue
                estimates = estimator(**inputs)
                if not is_choosy or draw.is_inside(estimates):
                    return inputs
        except SearchError as error:  # a better search would keep these data, so no others may take their place
            raise DeriveError(f"the drawn data could not be fitted ({error}); change size, draw or the seed") from None
        except DataError as error:
            reason = str(error)
    raise DeriveError(f"no drawn data set had an estimate ({reason}); set size, draw or given, or size = 0 for no data")


class _Draw:
    """Values are laid out as `algebra.evaluate` wants them, for one point."""

    def __init__(self, problem: Problem, chance: random.Random, attempt: int) -> None:
        self.problem, self.chance, self.attempt = problem, chance, attempt
        model: Model = problem.derivation.model
        self.model = model
        self.names = [base_of(each) for each in (*model.data, *model.singles, *model.known)]
        self.values: dict[sp.Basic, Array] = {size: np.array([self._size(i)], float) for i, size in model.sizes.items()}
        self.values |= {name: self._given(name) for name in self.names if name.name in problem.given}
        for symbol in (*model.known, *(each for each in model.data if each.base not in model.observed), *model.sought):
            if base_of(symbol) not in self.values:
                self.values[base_of(symbol)] = self._tidy(symbol)
        for law in in_drawing_order([law for law in model.observations if base_of(law.variable) not in self.values]):
            self.values[base_of(law.variable)] = self._observed(uncensored(law))

    def _given(self, name: sp.Symbol) -> Array:
        value, is_list = self.problem.given[name.name], name in map(base_of, self.model.data)
        items = value if isinstance(value, list) else [value]
        if isinstance(value, list) != is_list or not all(type(item) in (int, float) for item in items):
            raise DeriveError(f"{name} must be given as {'a list of numbers' if is_list else 'one number'}")
        return np.array(value, float)[..., None]

    def _size(self, index: sp.Symbol) -> int:
        size, given = self.problem.size, self.problem.given
        stated = size.get(self.model.sizes[index].name) if isinstance(size, dict) else size
        names = [x.base.name for x in self.model.data if index in x.indices and x.base.name in given]
        lengths = {*(len(self._given(sp.Symbol(name))) for name in names), stated} - {None}
        if len(lengths) > 1 or 0 in lengths:
            raise DeriveError(f"the size and the lengths of {', '.join(names)} must agree, and be at least 1")
        return lengths.pop() if lengths else DEFAULT_SIZE  # type: ignore[return-value]

    def _pick(self, options: Sequence[float]) -> float:
        return options[int(self.chance.random() * len(options))]

    def _tidy(self, symbol: sp.Expr) -> Array:
        """A known value, a covariate or a true value: from the first pool that the conditions leave a choice in."""
        model, name = self.model, base_of(symbol)
        at_hand = {name, *self.values, *model.sizes}
        conditions = [*model.conditions, *_about_zero(model)]
        conditions = [each for each in conditions if depends(each, [name]) and symbols_in(each) <= at_hand]
        stated = self.problem.draw.get(model.own(name).name)
        if stated is None and symbol not in model.integers and symbol not in model.choices:
            conditions = list(map(_strict, conditions))
        pools = self._pools(symbol) if stated is None else [self._within(stated, symbol)]
        allowed = []
        for pool in pools:
            options = np.array(pool, float) ** (2 if name in model.squares else 1)
            allowed.append(
                options[_satisfied(conditions, model, {**self.values, symbol: options}) & (options == options)]
            )
            if len(allowed[-1]) > 1:
                break
        if not len(options := max(allowed, key=len)):
            raise DataError(
                f"no {'tidy value' if stated is None else 'value under draw'} of {name} meets the model's conditions"
            )
        if isinstance(symbol, Entry):
            return np.array([[self._pick(options)] for _ in range(self._size(symbol.indices[0]))])
        return np.array([self._pick(options)])

    def _pools(self, symbol: sp.Expr) -> list[Sequence[float]]:
        model = self.model
        if symbol in model.choices:
            return [[float(each) for each in model.choices[symbol]]]
        if symbol in model.integers:
            return [COUNTS if symbol in model.sought else TRIALS, FLAGS, range(1, 1001)]
        if isinstance(symbol, Entry):
            return [COVARIATES, TENTHS, SIGNED, WIDE]
        pools: list[Sequence[float]] = [WHOLES, TENTHS, SIGNED]
        is_stuck = self.attempt >= 4 and (symbol in model.sought or self.attempt > 40)
        turn = int(self.chance.random() * 3) if is_stuck else 0
        return [*pools[turn:], *pools[:turn], WIDE]

    def _within(self, stated: Any, symbol: sp.Expr) -> list[float]:
        """The round numbers in a range: at least five of them."""
        low, high = stated if isinstance(stated, list) else (stated, stated)
        if symbol in self.model.choices:
            return [float(each) for each in self.model.choices[symbol] if low <= float(each) <= high]
        if low == high:
            return [low]
        places = -math.floor(math.log10((high - low) / 4) + 1e-9)
        places = min(places, 0) if symbol in self.model.integers else places
        first, last = math.ceil(round(low * 10.0**places, 6)), math.floor(round(high * 10.0**places, 6))
        return [round(step / 10.0**places, places) for step in range(first, last + 1)]

    def _observed(self, law: Distribution) -> Array:
        """Invert the distribution function."""
        index = self.model.index_of(law.variable)
        count = 1 if index is None else self._size(index)
        drawn = [
            quantile(points, masses, 0.005 + 0.99 * self.chance.random(), law.discrete)
            for points, masses in distribution(law, _indexed(self.model, self.values), count)
        ]
        drawn = drawn if law.discrete else self._rounded(drawn)
        return np.array(drawn)[:, None] if index else np.array(drawn)

    def _rounded(self, drawn: list[float]) -> list[float]:
        """To two digits of the spread, so that sums can be done by hand."""
        ordered, places = sorted(drawn), self.problem.decimals
        if places is None:
            spread = ordered[-1 - len(drawn) // 8] - ordered[len(drawn) // 8] or abs(drawn[0]) or 1
            places = max(0, 1 - math.floor(math.log10(spread))) + self.attempt // 60
        return [round(value, places) + 0.0 for value in drawn]

    def inputs(self) -> dict[str, Any]:
        def plain(value: float) -> float:
            return int(value) if value.is_integer() and abs(value) < 1e15 else value

        def shown(name: sp.Symbol) -> Any:
            numbers = list(map(plain, self.values[name].ravel().tolist()))
            return numbers if self.values[name].ndim > 1 else numbers[0]

        return {name.name: shown(name) for name in self.names}

    def looks_typical(self) -> bool:
        """No sample is constant or huge."""
        problem = self.problem
        drawn = [self.values[name] for name in self.names if name.name not in {*problem.given, *problem.draw}]
        if any(len(each) > 1 and np.ptp(each) == 0 for each in drawn):
            return False
        return bool(problem.draw or problem.given) or not any(np.abs(each).max() > LARGEST for each in drawn)

    def is_inside(self, estimates: dict[str, float]) -> bool:
        """Neither data nor estimates sit on an edge that the families set."""
        model = self.model
        hats = {u: np.array([estimates[model.own(u).name] ** (1 + (u in model.squares))]) for u in model.sought}
        values = self.values | hats
        values |= {name: evaluate(definition, values) for name, definition in model.statistics.items()}
        edges = [each for law in model.observations if not law.discrete for each in (law.whole or law).support]
        edges = [each for each in edges if not depends(each, model.sought)]
        edges += [each for law in model.observations for each in law.requires if depends(each, model.sought)]
        return bool(_satisfied([_strict(each) for each in edges if not model.is_discrete(each)], model, values).all())


def _about_zero(model: Model) -> list[sp.Basic]:
    """Angles are drawn between -pi and pi."""
    angles = [
        law.arguments["mean"] for law in (*model.observations, *model.priors) if law.family and law.family.periodic
    ]
    angles += [law.variable for law in model.priors if law.family and law.family.periodic]
    return [above(sp.pi, side * angle, False) for angle in angles for side in (1, -1)]


def _strict(condition: sp.Basic) -> sp.Basic:
    return above(condition.gts, condition.lts, True)


def _indexed(model: Model, values: Values) -> Values:
    """The values, with every index running along a first axis."""
    return {**values, **{index: np.arange(1.0, values[size][0] + 1)[:, None] for index, size in model.sizes.items()}}


def _satisfied(conditions: Sequence[sp.Basic], model: Model, values: Values) -> Array:
    """For each value on the last axis, whether the conditions hold for every observation."""
    holds, values = np.ones(1, bool), _indexed(model, values)
    for condition in conditions:
        holds = holds & np.atleast_2d(evaluate(condition, values, 2)).all(0)
    return holds
