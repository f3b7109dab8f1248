"""Tests of the densities that the user types. The estimator from a false density would be wrong."""

from dataclasses import replace

import numpy as np
import sympy as sp

from derive.algebra.bounds import above
from derive.algebra.evaluate import Values, evaluate, evaluate_log
from derive.algebra.quadrature import Array
from derive.algebra.terms import depends, find
from derive.errors import ModelError
from derive.model.distributions import Distribution
from derive.model.model import Model, base_of
from derive.model.worlds import Sampler, indexed, nodes_of

TOLERANCE = 1e-5


def checked_densities(model: Model) -> Model:
    """The model, if its densities are sound; a scale that is only sound when positive is made positive."""
    laws = [law.whole or law for law in (*model.observations, *model.priors) if law.family is None]
    try:
        _check(laws, model)
    except ModelError:
        scales = [symbol for symbol in (*model.sought, *model.known) if _is_free_scale(symbol, laws, model)]
        if not scales:
            raise
        model = replace(model, implied=(*model.implied, *(above(scale, 0, True) for scale in scales)))
        _check(laws, model)
    return model


def _is_free_scale(symbol: sp.Symbol, laws: list[Distribution], model: Model) -> bool:
    """Whether it has no stated sign and is a factor in an exponent, as in exp(-x/theta)."""
    exponents = [node.args[0] for law in laws for node in find(law.density, sp.exp)]
    is_factor = any(exponent.as_powers_dict().get(symbol) for exponent in exponents)
    return (
        is_factor
        and not any(depends(condition, [symbol]) for condition in model.stated)
        and not model.facts.positive(symbol)
    )


def _check(laws: list[Distribution], model: Model) -> None:
    if not laws:
        return
    for wide in (False, True):
        values = _conditioning(Sampler(model, count=24 if wide else 8, sizes=(2,), wide=wide), laws)
        for law in laws:
            points, weights = nodes_of(law, values)
            heights = evaluate(law.density, {**values, law.variable: points}, 3) + np.zeros_like(weights)
            _check_sign(law, model, values, points, np.where(weights > 0, heights, 0))
            if not wide and np.any(np.isnan(heights) & (weights > 0) & (np.abs(np.log(np.abs(points) + 1e-9)) < 1)):
                raise ModelError(
                    "this density has no real value on part of its support", law.span, "narrow the support"
                )
            if not wide and depends(
                law.density + sp.Add(*(each.gts - each.lts for each in law.support)), _movers(law, model)
            ):
                _check_mass(law, model, values, points, weights)


def _conditioning(sampler: Sampler, laws: list[Distribution]) -> Values:
    """Values for all that the densities depend on, which may include other observations."""
    needs_data = any(law.symbols & sampler.model.observed for law in laws)
    return indexed(sampler.model, sampler.worlds() if needs_data else sampler.parameters())


def _movers(law: Distribution, model: Model) -> list[sp.Symbol]:
    """The unknowns on which the total mass must not depend."""
    return [symbol for symbol in model.sought if symbol in law.symbols]


def _at(law: Distribution, model: Model, values: Values, world: int) -> str:
    names = [symbol for symbol in (*model.sought, *model.known) if symbol in law.symbols]
    return ", ".join(f"{name} = {values[name][world % len(values[name])]:.3g}" for name in names)


def _check_sign(law: Distribution, model: Model, values: Values, points: Array, heights: Array) -> None:
    negative = (heights < -1e-9 * np.nanmax(np.where(np.isfinite(heights), np.abs(heights), 0), axis=0)) & (
        heights < -1e-200
    )
    if negative.any():
        place = tuple(np.argwhere(negative)[negative.sum() // 2])
        x = np.broadcast_to(points, heights.shape)[place]
        where = ", ".join(filter(None, [f"{base_of(law.variable)} = {x:.3g}", _at(law, model, values, place[-1])]))
        raise ModelError(f"this density is negative at {where}", law.span, "narrow its support or bound the parameters")


def _masses(law: Distribution, values: Values, points: Array, weights: Array) -> tuple[Array, Array]:
    """The total mass for the first observation in each world, and how far it can be off."""
    with np.errstate(all="ignore"):
        parts = np.exp(evaluate_log(law.density, {**values, law.variable: points}, 3)) * weights
        parts = np.nan_to_num(np.where(weights > 0, parts, 0), nan=0, posinf=np.inf)[:, 0]
        mass, inside = parts.sum(0), (weights > 0)[:, 0] & np.ones_like(parts, bool)
        first, last = (np.take_along_axis(parts[::way], inside[::way].argmax(0)[None], 0)[0] for way in (1, -1))
        if law.discrete:
            return mass, 0 * mass if law.table else parts[-1] * len(parts) * 3 * (len(parts) > 1000)
        return mass, np.abs(2 * parts[::2].sum(0) - mass) + 20 * (first + last)


def _check_mass(law: Distribution, model: Model, values: Values, points: Array, weights: Array) -> None:
    mass, doubt = _masses(law, values, points, weights)
    if np.all((np.abs(mass - 1) <= TOLERANCE + doubt) & (doubt < 0.05)):
        return
    # A mass other than 1 does no harm if it is the same for all values of the unknowns.
    given = {name: value[..., :1] for name, value in values.items() if name not in (*_movers(law, model), *model.sizes)}
    given = {name: value for name, value in given.items() if name not in model.observed - law.symbols}
    values = indexed(model, Sampler(model, count=8, sizes=(2,), given=given).parameters())
    mass, doubt = _masses(law, values, *nodes_of(law, values))
    if not np.all(sound := (doubt < 0.05 * mass) & np.isfinite(mass)):
        problem = f"this density has no finite, positive total mass at {_at(law, model, values, int(np.argmin(sound)))}"
        raise ModelError(problem, law.span, "state its support, as in pdf(..., x > 0), and bound the parameters")
    low, high = int(np.argmin(mass)), int(np.argmax(mass))
    if mass[high] - mass[low] > TOLERANCE * mass[high] + doubt[low] + doubt[high]:
        totals = " but ".join(f"{mass[world]:.4g} at {_at(law, model, values, world)}" for world in (low, high))
        hint = "divide by its integral, or write it after 'likelihood'"
        raise ModelError(f"the total mass of this density depends on the parameters: it is {totals}", law.span, hint)
