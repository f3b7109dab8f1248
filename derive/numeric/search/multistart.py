"""Climbs from many starts: how many each data set gets, and whether they agree on the highest peak."""

import numpy as np

from derive.numeric.newton import End, Rows
from derive.numeric.search.ascent import ascend, without_spikes
from derive.numeric.search.exact_fits import exact_fits
from derive.numeric.search.grid import over_the_range
from derive.numeric.search.kinks import beside_data
from derive.numeric.search.peaks import Peaks
from derive.numeric.search.starts import Terrain, scanned, scattered, survey, swept
from derive.numeric.search.task import Task

PILOT = 32  # data sets of a batch that always get the whole search
GROUP = 1000  # data sets that get it at one time
STARTS = 8  # for each unknown
START_VALUES = 10_000  # with little data, more starts are free: a step reads up to so many values in the same time
QUORUM = 3  # independent starts that must reach the highest of several peaks
MORE_STARTS = (4, 16)  # times as many, in further rounds, until they do
SAME_PEAK = 1e-4  # in the objective


def find_peaks(task: Task, owners: Rows, hints: Peaks | None = None) -> Peaks:
    """Where all the climbs ended, with whole numbers taken as real."""
    if hints is not None and End.CROWDED not in hints.ends:
        return _followed(task, owners, hints)
    terrain = survey(task, owners)
    peaks = ascend(task, terrain.guess(), owners)
    if not task.stage.single_peak:
        peaks = without_spikes(task, peaks + _rivals(terrain, peaks))
        crowded = peaks.owners[peaks.ends == End.CROWDED]
        peaks.ends[peaks.converged & np.isin(peaks.owners, crowded)] = End.CROWDED
    ends = peaks.best().ends
    if len(failed := np.flatnonzero((ends != End.CONVERGED) & (ends != End.CROWDED))):
        peaks += _second_try(terrain[failed], task.stage.single_peak)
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
    return np.unique(peaks.owners[peaks.converged & (peaks.values < highest - SAME_PEAK)])


def _explored(terrain: Terrain, first: Peaks) -> Peaks:
    """Climbs from scattered points, then from the other peaks on each line through the best, and from exact fits."""
    task, width = terrain.task, terrain.sizes.shape[1]
    if width == 1:
        return over_the_range(terrain, STARTS) + ascend(task, *exact_fits(terrain, terrain.guess(), STARTS))
    affordable = np.clip(START_VALUES // (task.effort * len(terrain.owners) * width), STARTS, 4 * STARTS)
    count = width * (int(affordable) if task.effort == task.length else 2)
    peaks = ascend(task, *scattered(terrain, count, 12 * count))
    best = (peaks + first).best().points
    points, owners = zip(*(scanned(terrain, best, unknown, 3) for unknown in range(width)), strict=True)
    peaks += ascend(task, *exact_fits(terrain, best, count))
    beside = ascend(task, np.concatenate(points), np.concatenate(owners))
    for unknown in terrain.places if task.stage.is_softened else ():
        beside += beside_data(terrain, best, unknown)
    return _with_agreement(terrain, peaks + first, beside, count)


def _with_agreement(terrain: Terrain, votes: Peaks, others: Peaks, count: int) -> Peaks:
    """A top that few starts reach is a sign of higher ones that none has reached. Only independent starts vote."""
    doubtful = _without_quorum(votes, others)
    for seed, times in enumerate(MORE_STARTS, 1):
        if len(doubtful):
            rows = np.searchsorted(terrain.owners, doubtful)
            votes += ascend(terrain.task, *scattered(terrain[rows], times * count, 12 * times * count, seed))
            doubtful = _without_quorum(votes, others)
    peaks = votes + others
    peaks.ends[peaks.converged & np.isin(peaks.owners, doubtful)] = End.CROWDED
    return peaks


def _without_quorum(votes: Peaks, others: Peaks) -> Rows:
    """The data sets with several peaks, of which too few of the votes are for the highest."""
    peaks = votes[votes.converged] + others[others.converged]
    if not len(contested := _with_two_peaks(peaks)):
        return contested
    best, votes = peaks.best(), votes[votes.converged]
    agreeing = votes.owners[votes.values >= best.values[np.searchsorted(best.owners, votes.owners)] - SAME_PEAK]
    return contested[np.bincount(agreeing, minlength=contested.max() + 1)[contested] < QUORUM]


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
