MOST_KINKS = 1500


def add_kink(task: Task, place):
    if isfinite(place):
        if task.kink_count < task.kink_room:
            task.kinks[task.kink_count] = clip(place, task.lower[0], task.upper[0])
        task.kink_count += 1


def kink_value(task: Task, place):
    """The objective may jump at a kink, so its neighbours count too."""
    value = -inf
    for side in range(3):
        task.point[0] = place + (side - 1) * max(1.2e-16 * abs(place), 1e-300)
        value = max(value, start_value(task, task.point))
    return value


def try_kinks(task: Task):
    """Every kink is a candidate. Of very many, some are tried, and then more around the best of those."""
    list_kinks(task)
    if task.kink_count == 0:
        return
    task.kinks = allocate(task.kink_count)
    if is_missing(task.kinks):
        task.end = STUCK
        return
    task.kink_room = task.kink_count
    task.kink_count = 0
    list_kinks(task)
    sort(task.kinks, task.kink_count)
    first: int = 0
    count: int = task.kink_count
    while count > MOST_KINKS:
        stride: int = 1 + whole(count / MOST_KINKS)
        tried: int = whole(count / stride)
        for j in range(tried):
            task.tried[j] = kink_value(task, task.kinks[first + j * stride])
        first = whole(max(0, first + (take_highest(task, tried) - 20) * stride))
        count = whole(min(41 * stride, task.kink_count - first))
    choose_kink(task, first, count)
    release(task.kinks)


def choose_kink(task: Task, first: int, count: int):
    """Where the best kinks tie and so does their midpoint, that is taken."""
    top = -inf
    for j in range(count):
        task.tried[j] = kink_value(task, task.kinks[first + j])
        top = max(top, task.tried[j])
    rounding = 1e-13 * abs(top)
    low = inf
    high = -inf
    for j in range(count):
        if task.tried[j] >= top - rounding:
            low = min(low, task.kinks[first + j])
            high = max(high, task.kinks[first + j])
    task.point[0] = (low + high) / 2
    if value_at(task, task.point) < top - rounding:
        task.point[0] = high
    remember(task, top + rounding, CONVERGED)
