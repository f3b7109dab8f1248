"""The objective near its maximum: curves for one unknown, and contours for two."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import sympy as sp

from derive.algebra.nodes import all_of
from derive.inference.steps import Step
from derive.notes.example import Example
from derive.notes.figures.canvas import STYLES, Canvas

POINTS = 401
DROP = 4.5  # in the log: a normal curve falls this much in three standard deviations
SHARES = (0.05, 0.2, 0.5, 0.8)
WORK = 30_000_000  # grid points times observations in a contour plot
BLOCK = 200_000  # grid points times observations that are held at once


def heights(example: Example, points: Mapping[sp.Symbol, Any], of_prior: bool = False) -> Any:
    """The log of the objective, or of the prior, at each point; -inf outside the allowed region."""
    objective, numbers = example.derivation.scalar.objective, example.numbers
    formula = objective.log_prior if of_prior else objective.problem.objective
    count = len(next(iter(points.values())))
    stride = max(1, BLOCK // numbers.longest)
    found = np.empty(count)
    for start in range(0, count, stride):
        part = {name: values[start : start + stride] for name, values in points.items()}
        allowed = numbers.on_grid(all_of(*(_space(example) if of_prior else objective.problem.constraints)), part)
        found[start : start + stride] = np.where(allowed, numbers.on_grid(formula, part), -np.inf)
    return np.where(np.isfinite(found), found, -np.inf)


def _space(example: Example) -> list[sp.Basic]:
    """The bounds on the unknowns, without those that the data set."""
    objective = example.derivation.scalar.objective
    return [condition for condition in objective.problem.constraints if condition not in objective.support.edges]


def _peak(example: Example) -> dict[sp.Symbol, float]:
    return {unknown: example.estimate(unknown) for unknown in example.model.sought}


def _span(example: Example, unknown: sp.Symbol) -> tuple[float, float]:
    """From the estimate, each way until the objective has fallen or the allowed range has ended."""
    peak = _peak(example)
    steps = (abs(peak[unknown]) or 1) * np.geomspace(1e-9, 1e3, 200)
    tried = peak[unknown] + np.concatenate([-steps[::-1], [0], steps])
    found = heights(example, {**{name: np.full(len(tried), value) for name, value in peak.items()}, unknown: tried})
    high = np.flatnonzero(found >= found.max() - DROP)
    low_end, high_end = tried[max(high[0] - 1, 0)], tried[min(high[-1] + 1, len(tried) - 1)]
    return low_end, high_end


def _grid(example: Example, unknown: sp.Symbol) -> Any:
    if choices := example.model.choices.get(unknown):
        return np.array([float(example.numbers.value(choice)) for choice in choices])
    ends = [end for each in (example, example.mle) if each for end in _span(each, unknown)]
    margin = 0.06 * np.ptp(ends)
    grid = np.linspace(min(ends) - margin, max(ends) + margin, POINTS)
    grid = np.union1d(grid, [each.estimate(unknown) for each in (example, example.mle) if each])
    grid = np.unique(np.round(grid)) if example.model.is_discrete(unknown) else grid
    plain = example.mle or example
    return grid[np.broadcast_to(plain.numbers.on_grid(all_of(*_space(plain)), {unknown: grid}), grid.shape)]


def curves(example: Example, canvas: Canvas) -> Iterator[Step]:
    if len(example.model.sought) != 1:
        return
    (unknown,), method = example.model.sought, example.derivation.method
    grid = _grid(example, unknown)
    whole = heights(example, {unknown: grid})
    lines = {"mle": ("likelihood", whole)}
    if method == "map":
        prior = heights(example, {unknown: grid}, of_prior=True)
        with np.errstate(invalid="ignore"):
            likelihood = heights(example.mle, {unknown: grid}) if example.mle else whole - prior
        lines = {"prior": ("prior", prior), "mle": ("likelihood", likelihood), "map": ("posterior", whole)}
    dots = {"marker": "o", "markersize": 4} if example.model.is_discrete(unknown) and len(grid) < 60 else {}

    def paint(axes: Any) -> None:
        for style, (name, values) in lines.items():
            solid = {} if method == "map" else {"linestyle": "-"}
            axes.plot(grid, np.exp(values - np.nanmax(values)), **STYLES[style] | dots | solid, label=name)
        for each, marker in ((example.mle, "s"), (example, "o")):
            if each:
                colour = STYLES[each.derivation.method]["color"]
                axes.vlines(each.estimate(unknown), 0, 1, colour, linewidth=0.6)
                name = canvas.label(each.tagged(unknown))
                axes.plot(each.estimate(unknown), 0, marker, color=colour, clip_on=False, zorder=5, label=name)
        axes.set(xlabel=canvas.label(unknown), ylabel="relative height", ylim=(0, 1.05))

    yield canvas.figure("figure_posterior" if method == "map" else "figure_likelihood", paint, unknown=unknown)


def contours(example: Example, canvas: Canvas) -> Iterator[Step]:
    unknowns = example.model.sought
    if len(unknowns) != 2 or any(map(example.model.is_discrete, unknowns)):
        return
    side = int(np.clip(np.sqrt(WORK / example.numbers.longest), 25, 121))
    spans = np.array([_span(example, unknown) for unknown in unknowns])
    for _ in range(8):  # along a ridge the outer contour reaches beyond the spans, so they are widened
        mesh, shares = _surface(example, spans, min(41, side))
        sides = [[shares[:, 0], shares[:, -1]], [shares[0], shares[-1]]]
        cut = np.max(sides, axis=2) > SHARES[0]
        if not cut.any():
            break
        spans = spans + cut * [-0.4, 0.4] * np.ptp(spans, axis=1, keepdims=True)
    mesh, shares = _surface(example, spans + [-0.05, 0.05] * np.ptp(spans, axis=1, keepdims=True), side)

    def paint(axes: Any) -> None:
        colour = STYLES[example.derivation.method]["color"]
        axes.contour(*mesh, shares, SHARES, colors=colour, linewidths=0.9).clabel(fontsize=7, fmt="%g")
        for each, marker in ((example.mle, "s"), (example, "o")):
            if each:
                method = each.derivation.method
                axes.plot(*map(each.estimate, unknowns), marker, color=STYLES[method]["color"], label=method.upper())
        axes.set(xlabel=canvas.label(unknowns[0]), ylabel=canvas.label(unknowns[1]))

    yield canvas.figure("figure_contours", paint, unknowns=list(unknowns))


def _surface(example: Example, spans: Any, count: int) -> tuple[Any, Any]:
    mesh = np.meshgrid(*(np.linspace(low, high, count) for low, high in spans))
    peak = _peak(example)
    found = heights(example, {name: np.append(axis, peak[name]) for name, axis in zip(peak, mesh, strict=True)})
    return mesh, np.exp(found - found.max())[:-1].reshape(count, count)
