"""Whether a failed search has shown that there is no estimate. A climb can fail for many reasons, so it proves nothing.

The evidence is the profile: the objective with one unknown held and the others at their best. It must keep rising
towards an edge of the space, or stay level at the top.
"""

from dataclasses import dataclass, field, replace

import numpy as np

from derive.algebra.quadrature import Array
from derive.errors import Cause
from derive.numeric.newton import End
from derive.numeric.search.ascent import held_at
from derive.numeric.search.cells import needs_cells
from derive.numeric.search.peaks import Peaks
from derive.numeric.search.starts import survey
from derive.numeric.search.task import Task

DECADES_BACK, DECADES_ON = 3, 12
EXTREME = 1e9  # times an unknown's size, or its reciprocal
STEADY = 5e-3  # the gains of two decades that differ by less are those of a logarithm
LAST_DIGITS = 1e-13


@dataclass(frozen=True)
class Finding:
    cause: Cause
    unknown: int | None = None
    edges: dict[int, float] = field(default_factory=dict)  # where the unknowns go as the objective rises


def established(task: Task, peak: Peaks) -> Finding | None:
    """`peak` has one row: where the highest climb of a data set ended."""
    [end], [owner] = peak.ends, peak.owners
    if len(empty := np.flatnonzero(task.lower[owner] > task.upper[owner])):
        return Finding("empty", int(empty[0]))
    if end in (End.IMPOSSIBLE, End.CROWDED) or not np.isfinite(peak.values[0]):
        return None
    edges = _drifts(task, peak)
    task = _in_its_cell(task, peak)
    if _is_spike(task, peak):
        return Finding("unbounded", next(iter(edges), None), edges)
    for unknown, edge in edges.items():
        if cause := _Profile(task, peak, unknown).towards(edge):
            return Finding(cause, unknown, edges)
    for unknown, edge in enumerate(task.lower[owner]) if end in (End.STUCK, End.UNBOUNDED) else ():
        if np.isfinite(edge) and (cause := _Profile(task, peak, unknown).towards(edge)):  # the units may have misled
            return Finding(cause, unknown, {unknown: edge})
    if end in (End.FLAT, End.ENDLESS):
        for unknown in range(peak.points.shape[1]):
            if _Profile(task, peak, unknown).is_level():
                return Finding("flat", unknown)
    return None


def _drifts(task: Task, peak: Peaks) -> dict[int, float]:
    """The unknowns that have run far towards an edge, with that edge."""
    terrain, [owner], found = survey(task, peak.owners), peak.owners, {}
    rows = zip(peak.points[0], terrain.guess()[0], terrain.sizes[0], task.lower[owner], task.upper[owner], strict=True)
    for unknown, (value, guess, size, lower, upper) in enumerate(rows):
        edge = upper if value > guess else lower
        if abs(value - guess) > 5 * size if np.isinf(edge) else abs(edge - value) < 1e-5 * abs(edge - guess):
            found[unknown] = edge
    return found


def _is_spike(task: Task, peak: Peaks) -> bool:
    """Whether a spread has collapsed onto an exact fit, so that the last digits of the other unknowns matter."""
    point, width = peak.points[0], peak.points.shape[1]
    nudges = np.diag(LAST_DIGITS * np.maximum(abs(point), survey(task, peak.owners).sizes[0] * (point == 0)))
    sides = task.values_of_each(np.stack([point + nudges, point - nudges]), peak.owners.repeat(2))
    drops = 2 * task.values(peak.points, peak.owners) - sides.sum(0)
    return width > 1 and bool((np.isfinite(drops) & (drops > 0.1 + 1e-6 * abs(peak.values))).any())


def _in_its_cell(task: Task, peak: Peaks) -> Task:
    """With change points, and an unknown from a finite set, held where they are."""
    held = [at for at in range(peak.points.shape[1]) if at == task.stage.whole and task.stage.choices]
    if needs_cells(task):
        held += [cut.unknown for cut in task.program.cuts if cut.kinks]
        task = replace(task, program=task.program.within_cells)
    is_held = np.isin(np.arange(peak.points.shape[1]), held)
    return replace(
        task, lower=np.where(is_held, peak.points, task.lower), upper=np.where(is_held, peak.points, task.upper)
    )


class _Profile:
    def __init__(self, task: Task, peak: Peaks, unknown: int) -> None:
        self.task, self.peak, self.unknown = task, peak, unknown
        terrain = survey(task, peak.owners)
        self.guess, self.size = terrain.guess()[0], terrain.sizes[0, unknown]
        self.place, self.top = peak.points[0, unknown], peak.values[0]
        self.lower, self.upper = task.lower[peak.owners[0]], task.upper[peak.owners[0]]
        self.noise = 1e-6 + 1e-7 * abs(self.top)

    def at(self, place: float, *starts: Array) -> Peaks:
        points = np.clip(np.nan_to_num(starts), self.lower, self.upper)
        points[:, self.unknown] = place
        return held_at(self.task, points, self.peak.owners.repeat(len(points)), self.unknown).best()

    def towards(self, edge: float) -> Cause | None:
        """Follow it a factor of 10 at a time, until it falls, levels off, or leaves the reach of floating point."""
        point, other = self.peak.points[0], (self.lower if edge > 0 else self.upper)[self.unknown]
        origin = edge if np.isfinite(edge) else other if abs(other) <= 30 * self.size else self.guess[self.unknown]
        if self.place == origin or self.lower[self.unknown] == self.upper[self.unknown]:
            return None
        factor = 10.0 if np.isinf(edge) else 0.1

        def place(decades: float) -> float:
            return origin + (self.place - origin) * factor**decades

        def is_extreme(decades: int) -> bool:
            return not 1 / EXTREME < abs(place(decades) - origin) / self.size < EXTREME

        def is_level_behind() -> bool:
            """An exponential may overflow within a factor of 10 of where the profile has levelled off."""
            return all(abs(self.at(place(-back), point).values[0] - self.top) < self.noise for back in (0.15, 0.3))

        behind = [
            self.at(place(-back), point, self.guess, self.guess + (point - self.guess) / 10**back)
            for back in range(DECADES_BACK, 0, -1)
        ]
        path = [behind[-1], (self.peak + self.at(self.place, point)).best()]
        for decades in range(1, DECADES_ON + 1):
            before, last = path[-2].points[0], path[-1].points[0]
            ahead = self.at(place(decades), last, last + factor * (last - before), last * last / before)
            if ahead.values[0] < path[-1].values[0] - self.noise:
                if ahead.converged[0] and not is_extreme(decades - 1):
                    return None
                break
            path.append(ahead)
            if decades > 1 and ahead.values[0] < path[-3].values[0] + self.noise:
                break
        values, earlier = [each.values[0] for each in path], [each.values[0] for each in behind]
        if max(earlier) > values[-1] + self.noise:
            return None
        if abs(values[-1] - earlier[0]) < self.noise:
            rise = self.top - self.at(self.guess[self.unknown], self.guess).values[0]
            return "endless" if is_extreme(0) and rise > self.noise else "flat"
        first, second = np.diff(earlier)
        if is_extreme(0) and first > 1 and abs(second / first - 1) < STEADY:  # only rounding has stopped the rise
            return "unbounded"
        has_levelled = len(path) == 2 and (self.peak.ends[0] in (End.ENDLESS, End.FLAT) or is_level_behind())
        if has_levelled or values[-1] - values[-2] < 100 * self.noise:
            return "endless"
        before, last = np.diff([earlier[-2], *values])[-2:]
        is_steady = min(abs(last / before - 1), abs(last / before / 10 - 1)) < STEADY  # as a logarithm, or as a line
        if not is_steady and not is_extreme(len(path) - 2):
            return None
        return "endless" if last < before / 2 else "unbounded"

    def is_level(self) -> bool:
        """Whether the top extends to one side, and nothing is higher on the other."""
        step, point, is_level = max(self.size, abs(self.place)), self.peak.points[0], False
        for edge in (self.lower[self.unknown], self.upper[self.unknown]):
            if edge == self.place:
                continue
            moves = (
                np.sign(edge) * step * np.array([0.5, 20])
                if np.isinf(edge)
                else (edge - self.place) * np.array([0.3, 0.9])
            )
            rises = np.array([self.at(self.place + move, point, self.guess).values[0] - self.top for move in moves])
            if rises.max() > self.noise:
                return False
            is_level |= rises.min() > -self.peak.margins[0]
        return is_level
