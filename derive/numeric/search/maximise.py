"""The search for the global maximum: how many starts each data set gets, and the choice among its peaks."""

from dataclasses import replace

import numpy as np

from derive.numeric.compiler.passes import is_chunked
from derive.numeric.newton import End, Rows
from derive.numeric.search.ascent import ascend, held_at, with_blunt_peaks, without_spikes
from derive.numeric.search.exact_fits import exact_fits
from derive.numeric.search.kinks import at_kinks, beside_data
from derive.numeric.search.peaks import Peaks
from derive.numeric.search.starts import Terrain, scanned, scattered, survey, swept
from derive.numeric.search.task import Task

PILOT = 32  # data sets of a batch that always get the whole search
GROUP = 1000  # data sets that get it at one time
STARTS = 8  # for each unknown
START_VALUES = 10_000  # with little data, more starts are free: a step reads up to so many values in the same time


def maximum(task: Task, owners: Rows, hints: Peaks | None = None) -> Peaks:
    """One row for each data set. `hints` are the peaks of similar data, from which a climb is short."""
    if task.stage.choices:
        return _over_choices(task, owners)
    peaks = find_peaks(task, owners, hints)
    if task.stage.whole is not None:
        return _at_whole_numbers(task, peaks, task.stage.whole).best()
    if task.stage.kinks and not any(map(is_chunked, task.context)):  # listing them would gather the data
        peaks += at_kinks(task, owners)
    return with_blunt_peaks(task, peaks.best())


def find_peaks(task: Task, owners: Rows, hints: Peaks | None = None) -> Peaks:
    """Where all the climbs ended, with whole numbers taken as real."""
    if hints is not None:
        return _followed(task, owners, hints)
    terrain = survey(task, owners)
    peaks = ascend(task, terrain.guess(), owners)
    if not task.stage.single_peak:
        peaks = without_spikes(task, peaks + _rivals(terrain, peaks))
    if not (best := peaks.best()).converged.all():
        peaks += _second_try(terrain[np.flatnonzero(~best.converged)], task.stage.single_peak)
    return peaks


def _followed(task: Task, owners: Rows, hints: Peaks) -> Peaks:
    """For one long sample, on which every step is dear. The whole search runs only where the hints have misled."""
    starts = np.clip(hints.points, task.lower, task.upper)
    if not hints.converged.any():
        starts = np.concatenate([survey(task, owners).guess(), starts[: not task.stage.single_peak]])
    peaks = ascend(task, starts, np.zeros(len(starts), np.intp))
    [end] = peaks.best().ends
    agrees = end == End.CONVERGED or (end != End.IMPOSSIBLE and not hints.converged[0])
    return peaks if agrees else peaks + find_peaks(task, owners)


def _rivals(terrain: Terrain, first: Peaks) -> Peaks:
    """The other peaks. In a batch whose first data sets show none, the rest are searched only on a sign of one."""
    pilot, rest = np.split(np.arange(len(first.owners)), [PILOT])
    peaks = _explored(terrain[pilot], first[pilot])
    if len(rest) and terrain.sizes.shape[1] > 1 and not len(_with_two_peaks(peaks + first[pilot])):
        peaks += ascend(terrain.task, *scattered(terrain[rest], 1, 6))
        rest = rest[np.isin(first.owners[rest], _with_two_peaks(peaks + first)) | ~first.converged[rest]]
    for start in range(0, len(rest), GROUP):
        peaks += _explored(terrain[rest[start : start + GROUP]], first[rest[start : start + GROUP]])
    return peaks


def _with_two_peaks(peaks: Peaks) -> Rows:
    """The data sets in which a climb converged below the best."""
    best = peaks.best()
    highest = best.values[np.searchsorted(best.owners, peaks.owners)]
    return np.unique(peaks.owners[peaks.converged & (peaks.values < highest - 1e-4)])


def _explored(terrain: Terrain, first: Peaks) -> Peaks:
    """Climbs from scattered points, then from the other peaks on each line through the best, and from exact fits."""
    task, width = terrain.task, terrain.sizes.shape[1]
    if width == 1:
        peaks = ascend(task, *scanned(terrain, first.points, 0, STARTS))
        return peaks + ascend(task, *exact_fits(terrain, terrain.guess(), STARTS))
    affordable = np.clip(START_VALUES // (task.effort * len(terrain.owners) * width), STARTS, 4 * STARTS)
    count = width * (int(affordable) if task.effort == task.length else 2)
    peaks = ascend(task, *scattered(terrain, count, 12 * count))
    best = (peaks + first).best().points
    points, owners = zip(*(scanned(terrain, best, unknown, 3) for unknown in range(width)), strict=True)
    peaks += ascend(task, np.concatenate(points), np.concatenate(owners))
    peaks += ascend(task, *exact_fits(terrain, best, count))
    for unknown in terrain.places if task.stage.is_softened else ():
        peaks += beside_data(terrain, best, unknown)
    return peaks


def _second_try(terrain: Terrain, scatter: bool) -> Peaks:
    """The units may have misled, or the guess may have been an impossible value."""
    points, owners = swept(terrain, terrain.guess()), terrain.owners
    if scatter:
        more, their_owners = scattered(terrain, 2, 30 * points.shape[1])
        points, owners = np.concatenate([points, more]), np.concatenate([owners, their_owners])
    return without_spikes(terrain.task, ascend(terrain.task, points, owners))


def hints_from(peaks: Peaks, count: int) -> Peaks:
    """The distinct peaks for `count` observations of a sample, with those that chance may have ranked too low."""
    peaks = peaks[peaks.converged] + peaks.best()
    peaks = peaks[np.unique(-peaks.values.round(3), return_index=True)[1][:STARTS]]
    return peaks[peaks.values >= peaks.values[0] - 100 * np.sqrt(count)]


def _at_whole_numbers(task: Task, peaks: Peaks, unknown: int) -> Peaks:
    """The neighbours of each peak. Of two that tie, the larger wins."""
    found, peaks = peaks[~peaks.converged], peaks[peaks.converged]
    for rounded, edge in ((np.floor, 0), (np.ceil, 1e-13)):
        points = peaks.points.copy()
        points[:, unknown] = rounded(points[:, unknown])
        found += _favoured(held_at(task, points, peaks.owners, unknown), edge)
    return found


def _favoured(peaks: Peaks, edge: float) -> Peaks:
    return replace(peaks, values=peaks.values + edge * (1 + abs(np.nan_to_num(peaks.values, neginf=0))))


def _over_choices(task: Task, owners: Rows) -> Peaks:
    held, found = np.arange(task.lower.shape[1]) == task.stage.whole, []
    for rank, choice in enumerate(sorted(task.stage.choices)):
        allowed = ((task.lower <= choice) & (choice <= task.upper))[owners, task.stage.whole]
        fixed = replace(task, lower=np.where(held, choice, task.lower), upper=np.where(held, choice, task.upper))
        best = _favoured(find_peaks(fixed, owners).best(), 1e-13 * rank)
        best.values[~allowed], best.ends[~allowed] = -np.inf, End.IMPOSSIBLE
        found.append(best)
    return sum(found[1:], found[0]).best()
