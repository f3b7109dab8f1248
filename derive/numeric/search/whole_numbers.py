"""From the peaks in a real unknown to those in a whole number."""

from dataclasses import replace

import numpy as np

from derive.numeric.search.ascent import held_at
from derive.numeric.search.peaks import Peaks
from derive.numeric.search.task import Task


def at_whole_numbers(task: Task, peaks: Peaks, unknown: int) -> Peaks:
    """The neighbours of each peak. Of two that tie, the larger wins."""
    found, peaks = peaks[~peaks.converged], peaks[peaks.converged]
    for rounded, edge in ((np.floor, 0), (np.ceil, 1e-13)):
        points = peaks.points.copy()
        points[:, unknown] = rounded(points[:, unknown])
        found += favoured(held_at(task, points, peaks.owners, unknown), edge)
    return found


def favoured(peaks: Peaks, edge: float) -> Peaks:
    return replace(peaks, values=peaks.values + edge * (1 + abs(np.nan_to_num(peaks.values, neginf=0))))
