def is_collapsed(task: Task, point: values, k: int) -> bool:
    """Whether an unknown with a unit, such as a scale, has all but reached its lower bound."""
    return SHAPES[k] == 0 and point[k] - task.lower[k] < 1e-4 * task.distances[0]


def is_collapsing(task: Task) -> bool:
    """Where a scale levels off towards 0, rounding can pass for a peak. A true one falls if the scale is halved."""
    for k in range(WIDTH):
        task.point[:] = task.best
        task.point[k] = task.lower[k]
        if is_collapsed(task, task.best, k) and value_at(task, task.point) == -inf:
            low = task.lower[k]
            high = task.upper[k]
            task.point[k] = (low + task.best[k]) / 2
            task.lower[k] = task.point[k]
            task.upper[k] = task.point[k]
            ascend(task)
            task.lower[k] = low
            task.upper[k] = high
            if not -inf < task.value < task.best_value - 0.01:
                return True
    return False


def is_running_off(task: Task) -> bool:
    """The same holds far out on a ridge that levels off. A true peak falls if the far unknowns are doubled."""
    far: int = -1
    for k in range(WIDTH):
        task.point[k] = task.best[k]
        if abs(task.best[k]) > 1e3 * task.distances[0] and task.lower[k] < 2 * task.best[k] < task.upper[k]:
            task.point[k] = 2 * task.best[k]
            far = k
    if far < 0:
        return False
    low = task.lower[far]
    high = task.upper[far]
    task.lower[far] = task.point[far]
    task.upper[far] = task.point[far]
    ascend(task)
    task.lower[far] = low
    task.upper[far] = high
    return task.value > task.best_value - CLEARLY


def is_spike(task: Task) -> bool:
    """A scale that collapses onto one observation does not count if it takes a shape near 0 to make that pay.

    Student's t has such a spike for all data, with fewer than 1/n degrees of freedom, and nobody means it.
    """
    sharp = zeros(WIDTH)
    blunt = zeros(WIDTH)
    is_raised: bool = False
    for k in range(WIDTH):
        sharp[k] = max(task.point[k], task.lower[k] + 0.4 * SHAPES[k])
        is_raised = is_raised or sharp[k] > task.point[k]
        blunt[k] = sharp[k] + (99 * (sharp[k] - task.lower[k]) if is_collapsed(task, task.point, k) else 0)
    return is_raised and value_at(task, blunt) > value_at(task, sharp) + 1
