"""Why a data set has no estimate, in words, from where its highest climb ended."""

from collections.abc import Mapping

import numpy as np

from derive.algebra.quadrature import Array
from derive.errors import Cause
from derive.numeric.guards import UNBOUNDED
from derive.numeric.inputs import listed
from derive.numeric.newton import End
from derive.numeric.search.peaks import Peaks
from derive.numeric.search.starts import survey
from derive.numeric.search.task import Task

STILL_GAINING = "does not level off"
CAUSES: dict[int, Cause] = {End.ENDLESS: "endless", End.FLAT: "flat", End.IMPOSSIBLE: "empty"}


def is_unbounded(task: Task, peak: Peaks) -> bool:
    return bool(peak.ends[0] == End.UNBOUNDED or (peak.ends[0] == End.STUCK and _drifts(task, peak)))


def cause(task: Task, peak: Peaks, objective: str, observed: Mapping[str, Array]) -> str:
    """`peak` has one row, and `observed` are the observations of its data set."""
    names, end = task.stage.names, peak.ends[0]
    if end == End.IMPOSSIBLE:
        return f"no allowed values of {listed(names)} were found that can produce these data"
    drifts = _drifts(task, peak)
    if end == End.FLAT and not (drifts and len(names) == 1):
        others = (
            "cannot tell them apart, as with collinear or constant covariates" if names[1:] else "say nothing of it"
        )
        return f"the {objective} has no single maximum in {listed(names)}: these data {others}"
    if not drifts:
        point = ", ".join(f"{name} = {value:.4g}" for name, value in zip(names, peak.points[0], strict=True))
        if end == End.UNBOUNDED:
            return f"the {objective} {UNBOUNDED} towards {point}{_sign(observed, False)}"
        stop = f"it stopped at {point}{_sign(observed, False)}"
        return f"the {objective} has no single peak that the search could confirm; {stop}"
    rise = UNBOUNDED if end == End.UNBOUNDED else "keeps rising, as far as floating point can follow it,"
    rise += f" and {STILL_GAINING}," * bool(end == End.STUCK)
    return f"the {objective} {rise} as {listed(drifts)}{_sign(observed, end == End.ENDLESS and peak.values[0] <= 0)}"


def _drifts(task: Task, peak: Peaks) -> list[str]:
    terrain, [owner], drifts = survey(task, peak.owners), peak.owners, []
    rows = zip(
        task.stage.names,
        peak.points[0],
        terrain.guess()[0],
        terrain.sizes[0],
        task.lower[owner],
        task.upper[owner],
        strict=True,
    )
    for name, value, guess, size, lower, upper in rows:
        edge = upper if value > guess else lower
        if np.isinf(edge) and abs(value - guess) > 5 * size:
            drifts.append(f"{name} goes to {'∞' if edge > 0 else '−∞'}")
        elif abs(edge - value) < 1e-5 * abs(edge - guess):
            drifts.append(f"{name} nears {edge:g}")
    return drifts


def _sign(observed: Mapping[str, Array], levels_off: bool) -> str:
    for name, values in observed.items():
        if len(values) == 1:
            return f"; {name} holds only one value"
        if values.min() == values.max():
            return f"; all values of {name} are equal"
        if levels_off and np.isin(values, (0, 1)).all():
            return f"; the classes of {name} may be separated"
    return ""
