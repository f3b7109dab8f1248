"""The search for the global maximum: which kind of search a model gets."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from derive.numeric.compiler.passes import is_chunked
from derive.numeric.newton import End, Rows
from derive.numeric.search.ascent import with_blunt_peaks, without_ridges
from derive.numeric.search.cells import needs_cells, over_cells
from derive.numeric.search.kinks import at_kinks
from derive.numeric.search.multistart import find_peaks
from derive.numeric.search.peaks import Peaks
from derive.numeric.search.task import Task
from derive.numeric.search.whole_numbers import at_whole_numbers, favoured


def maximum(task: Task, owners: Rows, hints: Callable[[Task], Peaks | None]) -> Peaks:
    """One row for each data set. `hints` gives the peaks of similar data, from which a climb is short."""
    if task.stage.choices:
        return _over_choices(task, owners)
    if needs_cells(task):
        return over_cells(task, owners)
    peaks = find_peaks(task, owners, hints(task))
    if task.stage.whole is not None:
        return at_whole_numbers(task, peaks, task.stage.whole).best()
    if task.stage.kinks and not any(map(is_chunked, task.context)):  # listing them would gather the data
        peaks += at_kinks(task, owners)
    return without_ridges(task, with_blunt_peaks(task, peaks.best()), peaks)


def _over_choices(task: Task, owners: Rows) -> Peaks:
    held, found = np.arange(task.lower.shape[1]) == task.stage.whole, []
    for rank, choice in enumerate(sorted(task.stage.choices)):
        allowed = ((task.lower <= choice) & (choice <= task.upper))[owners, task.stage.whole]
        fixed = replace(task, lower=np.where(held, choice, task.lower), upper=np.where(held, choice, task.upper))
        best = over_cells(fixed, owners) if needs_cells(fixed) else find_peaks(fixed, owners).best()
        best = favoured(best, 1e-13 * rank)
        best.values[~allowed], best.ends[~allowed] = -np.inf, End.IMPOSSIBLE
        found.append(best)
    return sum(found[1:], found[0]).best()
