"""The comment at the top of an export: the model, the formula, its conditions, and how to call it."""

from collections.abc import Callable, Iterator, Sequence

import sympy as sp

from derive.algebra.printing.text import TextPrinter
from derive.algebra.terms import depends
from derive.export.recipe import Recipe
from derive.numeric.inputs import listed
from derive.numeric.plan import Guard

METHODS = {"mle": "maximum likelihood estimate", "map": "posterior mode (MAP estimate)"}


def title(recipe: Recipe) -> str:
    sought = [key for key in recipe.outputs if key not in map(str, recipe.derivation.model.reports)]
    return f"The {METHODS[recipe.derivation.method]} of {listed(sought)}."


def header(recipe: Recipe, names: Callable[[sp.Symbol], str], usage: Sequence[str]) -> list[str]:
    derivation = recipe.derivation
    show = TextPrinter(derivation.order).show
    guards = [stage.message for stage in recipe.stages if isinstance(stage, Guard)]
    sections = {
        "Model": derivation.text.strip().splitlines(),
        "Densities": [f"p({show(law.variable)}) = {show(law.density)}" for law in _laws(recipe)],
        "Estimator": [*_estimator(recipe, show)],
        "Inputs": [*_inputs(recipe, names)],
        "Conditions, all checked": [each for each in dict.fromkeys(guards) if not each.endswith("no finite value")],
        "Use": usage,
    }
    return sectioned(f"{title(recipe)} Written by derive.", sections)


def sectioned(first: str, sections: dict[str, Sequence[str]]) -> list[str]:
    lines = [first]
    for heading, body in sections.items():
        lines += ["", f"{heading}:", *(f"  {line}" for line in body)] if body else []
    return lines


def _laws(recipe: Recipe) -> list:
    model = recipe.derivation.model
    return [law for law in (*model.observations, *model.priors) if law.family]


def _estimator(recipe: Recipe, show: Callable[[sp.Basic], str]) -> Iterator[str]:
    derivation = recipe.derivation
    solution = derivation.solution
    if search := solution.search:
        hats = listed([show(solution.hats[unknown]) for unknown in search.unknowns])
        yield f"{hats}: the maximum of {show(search.objective)}"
        yield (
            "It has a single peak, which Newton's method finds."
            if search.single_peak
            else "It may have several peaks: Newton's method climbs from many starts, and takes the highest found."
        )
    for name, value in derivation.estimates.items():
        if value not in solution.hats.values():
            yield f"{name} = {show(value)}"
    yield from (f"where {show(sp.Symbol(name))} = {show(value)}" for name, value in derivation.statistics.items())
    model = derivation.model
    if bounds := [show(each) for each in model.stated if depends(each, model.sought)]:
        yield f"within {listed(bounds)}"
    if model.reports and model.priors:
        yield f"Plug-in values, not modes of their own: {listed([name.name for name in model.reports])}"
    if model.declared.ignored:
        yield "The model's priors are ignored."


def _inputs(recipe: Recipe, names: Callable[[sp.Symbol], str]) -> Iterator[str]:
    model = recipe.derivation.model
    roles = {each: "a known number" if each in model.known else "a statistic" for each in recipe.numbers}
    roles |= {each: "one observation" for each in model.singles if each in roles}
    for index, arrays in recipe.samples.items():
        roles |= dict.fromkeys(arrays, f"data, a value for each {index} = 1..{recipe.sizes[index]}")
    for symbol in recipe.inputs:
        yield f"{names(symbol)}: {roles[symbol]}" + (
            f" ({symbol} in the model)" if names(symbol) != symbol.name else ""
        )
