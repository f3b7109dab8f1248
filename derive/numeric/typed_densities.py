"""A typed density is tested once more at each estimate, which may lie where no sample point did."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import sympy as sp

from derive.errors import ModelError
from derive.model.densities import check_density
from derive.model.distributions import Distribution
from derive.model.factors import Factor
from derive.model.model import Model
from derive.model.names import base_of
from derive.numeric.data import Data
from derive.numeric.predictive import columns_of, is_on_numbers

GRID = 24  # an estimate within about 1 part in this many of one that has passed is not tested again
AT_ONCE = 100


class DensityCheck:
    def __init__(self, model: Model, laws: Iterable[Distribution]) -> None:
        self.model, self.laws, self._passed = model, [law for law in laws if law.symbols], set[tuple]()
        self.names = sorted({name for law in self.laws for name in law.symbols} - model.sizes.keys(), key=str)
        self._covariates = {entry.base for entry in model.data}

    def checked(self, results: dict[str, Any], inputs: dict[str, Any], raises: bool) -> dict[str, Any]:
        if not self.laws:
            return results
        is_plain = type(next(iter(results.values()))) is float and self._covariates.isdisjoint(self.names)
        if is_plain and self._passed.issuperset(_keys([[float(self._value(u, results, inputs)) for u in self.names]])):
            return results
        points = self._points(results, inputs)
        listed = points[np.isfinite(points).all(-1)]
        if not (failed := self._failures(listed, raises)):
            return results
        is_bad = np.array([not failed.isdisjoint(_keys(own)) for own in points])
        return {name: np.where(is_bad, np.nan, value) if np.ndim(value) else np.nan for name, value in results.items()}

    def require(self, columns: Mapping[sp.Symbol, np.ndarray]) -> None:
        """Each name has a value for each observation. Those at which some name is extreme are tested."""
        table = np.column_stack([columns[name] for name in self.names])
        self._failures(table[np.r_[table.argmin(0), table.argmax(0)]], raises=True)

    def _failures(self, points: np.ndarray, raises: bool) -> set[tuple]:
        places = {key: at for at, key in enumerate(_keys(points))}
        fresh = {key: points[at] for key, at in places.items() if key not in self._passed}
        keys = list(fresh)
        for group in (keys[at : at + AT_ONCE] for at in range(0, len(keys), AT_ONCE)):
            if self._holds([fresh[key] for key in group], raises):
                self._passed.update(group)
            else:
                self._passed.update(key for key in group if self._holds([fresh[key]], raises))
        return set(keys) - self._passed

    def _value(self, name: sp.Symbol, results: dict[str, Any], inputs: dict[str, Any]) -> Any:
        if name not in self.model.sought:
            return inputs[name.name]
        return results[self.model.own(name).name] ** (2 if name in self.model.squares else 1)

    def _points(self, results: dict[str, Any], inputs: dict[str, Any]) -> np.ndarray:
        """By data set, observation and name. The observations are those at which some covariate is extreme."""
        values = (np.asarray(self._value(name, results, inputs), float) for name in self.names)
        pairs = zip(self.names, values, strict=True)
        columns = [np.atleast_2d(v) if name in self._covariates else v.reshape(-1, 1) for name, v in pairs]
        ends = [pick(each, axis=1) for each in columns if each.shape[1] > 1 for pick in (np.argmin, np.argmax)]
        rows = np.column_stack(np.broadcast_arrays(*ends)) if ends else np.zeros((1, 1), int)
        picked = (np.take_along_axis(each, np.minimum(rows, each.shape[1] - 1), 1) for each in columns)
        return np.stack(np.broadcast_arrays(*picked), axis=-1)

    def _holds(self, points: list[np.ndarray], raises: bool) -> bool:
        columns = zip(self.names, np.transpose(points), strict=True)
        values = {name: column[None] if name in self._covariates else column for name, column in columns}
        values |= dict.fromkeys(self.model.sizes, np.ones((1, 1))) | dict.fromkeys(
            self.model.sizes.values(), np.ones(1)
        )
        try:
            for law in self.laws:
                check_density(law, self.model, values)
        except ModelError:
            if raises:
                raise
            return False
        return True


def _keys(points: Any) -> Iterator[tuple]:
    """Points that are close together have one key."""
    fractions, octaves = np.frexp(points)
    return map(tuple, np.ldexp(np.rint(fractions * GRID) / GRID, octaves).tolist())


def with_densities_tested(
    estimate: Callable[[Data], dict[str, Any]], laws: Iterable[Factor], model: Model
) -> Callable[[Data], dict[str, Any]]:
    """For a block with arrays, whose plain laws have a number in place of each entry and predictor."""
    numbers = model.entrywise or model
    typed = {law: law.plain.whole or law.plain for law in laws if law.plain and not law.plain.family}
    checks = {
        law: DensityCheck(numbers, [it])
        for law, it in typed.items()
        if it.symbols and not it.is_by_place(numbers.sizes)
    }

    def tested(data: Data) -> dict[str, Any]:
        found = estimate(data)
        for law, check in checks.items():
            if is_on_numbers(law, data):
                at_estimate = replace(data.of_sample(law.sample), values=data.values | found)
                columns = columns_of(typed[law], law, model, at_estimate)
                check.require({base_of(name): column[:, 0] for name, column in columns.items()})
        return found

    return tested if checks else estimate
