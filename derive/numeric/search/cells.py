"""An exhaustive search over change points, hinges, frequencies and whole numbers: every cell gets its own climbs."""

import math
from dataclasses import replace

import numpy as np
import sympy as sp

from derive.algebra.evaluate import evaluate
from derive.algebra.nodes import Entry, Reduction
from derive.algebra.quadrature import Array
from derive.algebra.terms import find
from derive.numeric.compiler.passes import as_floats, is_chunked
from derive.numeric.newton import End, Rows
from derive.numeric.search.ascent import ascend, without_spikes
from derive.numeric.search.cuts import Cut
from derive.numeric.search.multistart import find_peaks
from derive.numeric.search.peaks import Peaks
from derive.numeric.search.starts import scattered, survey
from derive.numeric.search.task import Task
from derive.numeric.search.whole_numbers import at_whole_numbers

# Cells times observations. Smoothing can follow kinks, but nothing else is safe with jumps or waves.
AFFORDABLE, MOST_WORK = 2_000_000, 200_000_000
MOST_CELLS, MOST_WHOLE_NUMBERS = 500_000, 2000
FINALISTS = 8  # cells that get the whole search from many starts
ONLY = np.zeros(1, np.intp)


def needs_cells(task: Task) -> bool:
    if not (cuts := task.program.cuts):
        return False
    widths = (task.upper - task.lower).max(0)
    if any(cut.is_undamped or (cut.waves and widths[cut.unknown] < np.inf) for cut in cuts):
        return True
    if task.stage.kinks and task.stage.whole is None and not any(cut.is_level for cut in cuts):
        return False  # with one unknown, the kinks are simply tried
    if any(cut.has_jumps for cut in cuts):
        return True
    counts = [task.length * len(cut.kinks) or _count_of_whole_numbers(task, cut.unknown) for cut in cuts]
    return math.prod(counts) * task.effort <= AFFORDABLE and not any(map(is_chunked, task.context))


def _count_of_whole_numbers(task: Task, unknown: int) -> float:
    count = np.max(task.upper[:, unknown] - task.lower[:, unknown]) + 1
    return count if count <= MOST_WHOLE_NUMBERS else np.inf


def over_cells(task: Task, owners: Rows) -> Peaks:
    found = [_in_data_set(task.of_data_set(owner)) for owner in owners]
    return replace(sum(found[1:], found[0]), owners=owners)


def _in_data_set(task: Task) -> Peaks:
    cuts = task.program.cuts
    edges = [each for cut in cuts if (each := _edges(task, cut)) is not None]
    if len(edges) < len(cuts):
        return _without_a_peak(task, End.CROWDED)
    ranges = [_ranges(task, cut, each) for cut, each in zip(cuts, edges, strict=True)]
    if (count := math.prod(map(len, ranges))) > min(MOST_CELLS, MOST_WORK // task.effort):
        return _without_a_peak(task, End.CROWDED)
    if not count:
        return _without_a_peak(task, End.IMPOSSIBLE)
    lower, upper = task.lower.repeat(count, 0), task.upper.repeat(count, 0)
    for cut, each, rows in zip(cuts, ranges, np.indices([*map(len, ranges)]), strict=True):
        lower[:, cut.unknown], upper[:, cut.unknown] = each[rows.ravel()].T
    best = _highest(_peaks_in(Task(task.program.within_cells, lower, upper, task.context), cuts))
    for cut, each in zip(cuts, edges, strict=True):
        if not cut.is_level and cut.unknown != task.stage.whole:
            best = _on_an_edge(task, best, cut.unknown, each)
    return best


def _without_a_peak(task: Task, end: End) -> Peaks:
    return Peaks(np.full(task.lower.shape, np.nan), np.array([-np.inf]), np.array([end]), ONLY)


def _peaks_in(cells: Task, cuts: list[Cut]) -> Peaks:
    """One row a cell. One climb starts from the best point of any cell, and from the other end of its cell."""
    owners, unknowns = np.arange(len(cells.lower)), [cut.unknown for cut in cuts]
    is_cheap = len(owners) * cells.effort <= AFFORDABLE
    terrain = survey(cells, owners)

    def climbs(starts: Array, ends: Array) -> Peaks:
        starts[:, unknowns] = np.where(np.isfinite(ends), ends, starts)[:, unknowns]
        return without_spikes(cells, ascend(cells, starts, owners))

    peaks = climbs(terrain.guess(), cells.lower)
    lost = np.isin(peaks.ends, (End.STUCK, End.IMPOSSIBLE))
    if len(rows := np.flatnonzero(lost | is_cheap)):
        peaks += without_spikes(cells, ascend(cells, *scattered(terrain[rows], 2, 24)))
    if is_cheap or not all(cut.is_level for cut in cuts):
        leader = peaks.points[np.lexsort((peaks.values, peaks.converged))[-1]]
        peaks += climbs(np.clip(leader, cells.lower, cells.upper), cells.upper)
    peaks = (peaks + find_peaks(cells, np.sort(np.argsort(-peaks.best().values)[:FINALISTS]))).best()
    whole = cells.stage.whole
    if whole is None or cells.stage.choices or (cells.lower == cells.upper)[:, whole].all():
        return peaks
    return at_whole_numbers(cells, peaks, whole).best()


def _highest(peaks: Peaks) -> Peaks:
    """Of cells that tie, the last wins."""
    best = replace(peaks, owners=np.zeros_like(peaks.owners)).best()
    ties = np.flatnonzero(peaks.converged & (peaks.values >= best.values - best.margins / 100))
    return replace(peaks[ties[-1:]], owners=ONLY) if best.converged[0] else best


def _edges(task: Task, cut: Cut) -> Array | None:
    """In rising order, with the ends of the range. None if there are too many."""
    low, high = task.lower[0, cut.unknown], task.upper[0, cut.unknown]
    places = [_of_data(task, kink) for kink in cut.kinks]
    if cut.waves and np.isfinite(high - low):
        line = np.unique(low + (high - low) * np.r_[np.linspace(0, 1, 4097), np.geomspace(1e-9, 1, 4097)])
        symbol = task.stage.symbols[cut.unknown]
        steps = (
            abs(np.diff(evaluate(part, {symbol: line}))) * abs(_of_data(task, data)).max() for part, data in cut.waves
        )
        quarters = np.r_[0, np.cumsum(np.max(list(steps), 0))] / (np.pi / 2)
        if not quarters[-1] <= MOST_CELLS:
            return None
        places.append(np.interp(np.arange(1, quarters[-1]), quarters, line))
    elif cut.is_undamped:
        return None
    edges = np.concatenate([[low, high], *places])
    return np.unique(edges[(low <= edges) & (edges <= high)])


def _of_data(task: Task, formula: sp.Expr) -> Array:
    """Its value for each observation."""
    given = {
        name: as_floats(np.asarray(each)).ravel() for name, each in zip(task.stage.context, task.context, strict=True)
    }
    entries = {entry: given[entry.base] for entry in find(formula, Entry)}
    sizes = {node.index: evaluate(node.size, given) for node in find(task.stage.objective, Reduction)}
    positions = {index: np.arange(1.0, np.max(size) + 1) for index, size in sizes.items()}
    return np.ravel(evaluate(formula, given | entries | positions))


def _ranges(task: Task, cut: Cut, edges: Array) -> Array:
    """The lower and the upper end of each cell, in rising order of preference."""
    if cut.unknown == task.stage.whole:
        return _whole_ranges(task, cut, edges)
    gaps = _gaps(edges)
    low, high = (edges + gaps)[:-1], (edges - gaps)[1:]
    ends = edges[[0, -1]][np.isfinite(edges[[0, -1]])]
    if cut.is_level:
        outer = np.r_[high[np.isinf(low)], low[np.isinf(high)]]
        points = np.r_[outer, ends, (edges[:-1] + edges[1:]) / 2]
        return np.c_[points, points][np.isfinite(points)]
    return np.r_[np.c_[low, high][low <= high], np.c_[ends, ends]]


def _whole_ranges(task: Task, cut: Cut, edges: Array) -> Array:
    if not cut.is_level and edges[-1] - edges[0] < (MOST_CELLS if cut.waves else MOST_WHOLE_NUMBERS):
        return np.arange(np.ceil(edges[0]), np.floor(edges[-1]) + 1)[:, None].repeat(2, 1)
    low, high = np.floor(edges[:-1]) + 1, np.ceil(edges[1:]) - 1
    exact = edges[np.isfinite(edges) & (edges == np.floor(edges))]
    ranges = np.r_[np.c_[low, high][low <= high], np.c_[exact, exact]]
    ranges = ranges[np.lexsort((ranges[:, 0], np.isfinite(ranges[:, 1])))]
    if cut.is_level:
        return np.where(np.isfinite(ranges[:, 1:]), ranges[:, 1:], ranges[:, :1]).repeat(2, 1)
    return ranges


def _gaps(edges: Array) -> Array:
    """The objective may jump at an edge, so a cell stops just short of it."""
    sizes = np.where(np.isfinite(edges), abs(edges), 0)
    return 4 * np.spacing(np.maximum(sizes, np.median(sizes)))


def _on_an_edge(task: Task, best: Peaks, unknown: int, edges: Array) -> Peaks:
    """A peak at the end of its cell is moved onto the edge itself, if that is as high."""
    near = edges[abs(edges - best.points[0, unknown]) <= 2 * _gaps(edges)]
    if not len(near):
        return best
    points = best.points.copy()
    points[0, unknown] = near[0]
    return replace(best, points=points) if task.values(points, ONLY) >= best.values - best.margins else best
