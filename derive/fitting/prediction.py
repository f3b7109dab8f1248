"""What a fitted scalar model says of a new observation, with the estimates put in for the unknowns."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import sympy as sp

from derive.algebra.evaluate import evaluate, evaluate_log
from derive.algebra.nodes import symbols_in
from derive.algebra.quadrature import Array
from derive.algebra.terms import substitute
from derive.errors import DataError
from derive.model.distributions import Distribution
from derive.model.model import Model
from derive.model.names import base_of
from derive.model.sampling import nodes_of
from derive.numeric.inputs import as_numbers, listed, model_name

ROWS = 500  # integrated at a time


@dataclass(frozen=True)
class Predictor:
    """With several observed names, each method gives a dict with an entry for each."""

    model: Model
    values: Mapping[sp.Symbol, Any]

    def predict(self, /, **inputs: Any) -> Any:
        return self._for_each(_prediction, inputs)

    def predict_proba(self, /, **inputs: Any) -> Any:
        return self._for_each(_probabilities, inputs)

    def _for_each(self, rule: Any, inputs: Mapping[str, Any]) -> Any:
        model = self.model
        if not model.observations:
            raise DataError("a typed likelihood says nothing of new observations")
        names = {base_of(each).name: each for each in (*model.data, *model.singles, *model.known)}
        given = {model_name(key, model.names): as_numbers(key, value) for key, value in inputs.items()}
        for name, value in given.items():
            if name not in names:
                raise DataError(f"the model does not use '{name}'; it takes {listed(names)}")
            if value.ndim > 1 or not np.isfinite(value).all():
                raise DataError(f"{name} must be a finite number, or a list of them")
        if len({value.size for value in given.values() if value.ndim}) > 1:
            raise DataError(f"the lengths of {listed(given)} differ")
        shape = np.broadcast_shapes(*(value.shape for value in given.values()))
        values = {**self.values, **{names[name]: value for name, value in given.items()}}
        values = {name: np.broadcast_to(value, shape).reshape(-1, 1) for name, value in values.items()}
        results = {}
        with np.errstate(all="ignore"):
            for law in map(uncensored, model.observations):
                _check(law, values)
                result = rule(law, values)
                results[base_of(law.variable).name] = (
                    result if shape else result[0] if result.ndim > 1 else result.item()
                )
        return results if len(results) > 1 else results.popitem()[1]


def uncensored(law: Distribution) -> Distribution:
    """The law of the value itself, seen or not."""
    seen = {flag: sp.S.One for _, flag in law.flags}
    if law.whole and not law.cuts:
        return replace(law.whole, flags=())
    return law.mapped(lambda part: substitute(part, seen)) if seen else law


def _at(expr: sp.Basic, values: Mapping[sp.Basic, Array]) -> Array:
    return np.broadcast_to(evaluate(expr, values, 2), next(iter(values.values())).shape)[:, 0]


def _check(law: Distribution, values: Mapping[sp.Basic, Array]) -> None:
    at_hand = symbols_in(sp.Tuple(*values)) | set(getattr(law.variable, "indices", ()))
    if missing := sorted(name.name for name in law.symbols - at_hand):
        raise DataError(f"to predict {base_of(law.variable)}, give {listed(missing)}")
    for condition in law.requires:
        if symbols_in(condition) <= at_hand and not _at(condition, values).all():
            raise DataError(f"at these inputs the fitted model has no distribution: it needs {condition}")


def _is_binary(law: Distribution) -> bool:
    return law.discrete and len(law.support) == 2 and {law.support[0].lts, law.support[1].gts} == {0, 1}


def _prediction(law: Distribution, values: Mapping[sp.Basic, Array]) -> Array:
    """The mean; for outcomes 0 and 1, the likelier."""
    if _is_binary(law):
        return (_density(law, {**values, law.variable: np.ones((1, 1))}) > 0.5).astype(int)
    if law.cuts or (mean := law.formula("mean")) is None:
        count = len(next(iter(values.values())))
        parts = ({name: value[at : at + ROWS] for name, value in values.items()} for at in range(0, count, ROWS))
        means = np.concatenate([_integrated_mean(law, part) for part in parts])
    else:
        exists = law.formula("has_mean")
        means = np.where(True if exists is None else _at(exists, values), _at(mean, values), np.nan)
    if not np.isfinite(means).all():
        raise DataError(f"the fitted distribution of {base_of(law.variable)} has no mean; use predict_proba")
    return means


def _integrated_mean(law: Distribution, values: Mapping[sp.Basic, Array]) -> Array:
    """nan unless the nodes hold all the mass, and the far ones add nothing."""
    points, weights = nodes_of(law, values)
    masses = np.nan_to_num(np.exp(evaluate_log(law.density, {**values, law.variable: points}, 3)) * weights, posinf=0)
    parts, shape = np.nan_to_num(masses * points), next(iter(values.values())).shape
    remote = np.abs(parts * (np.abs(points) > 1e20)).sum(0) > 1e-6 * np.abs(parts).sum(0)
    return np.broadcast_to(np.where(remote | (np.abs(masses.sum(0) - 1) > 1e-5), np.nan, parts.sum(0)), shape)[:, 0]


def _probabilities(law: Distribution, values: Mapping[sp.Basic, Array]) -> Array:
    """The mass or density at the given values; without those, a column for each of finitely many outcomes."""
    if law.variable in values:
        return _density(law, values)
    outcomes = sorted(float(value) for value, _ in law.table) or ([0.0, 1.0] if _is_binary(law) else [])
    if not outcomes:
        name = base_of(law.variable)
        raise DataError(f"give the values of {name} whose probability or density you want, as in {name}=[...]")
    return np.stack([_density(law, {**values, law.variable: np.full((1, 1), each)}) for each in outcomes], 1)


def _density(law: Distribution, values: Mapping[sp.Basic, Array]) -> Array:
    x = values[law.variable][:, 0]
    possible = np.isin(x, [float(value) for value, _ in law.table]) if law.table else (x % 1 == 0) | (not law.discrete)
    for condition in law.support:
        possible = np.logical_and(possible, _at(condition, values))
    logs = np.broadcast_to(evaluate_log(law.density, values, 2), next(iter(values.values())).shape)[:, 0]
    return np.where(possible, np.exp(logs), 0.0)
