# How a climb ended.
CONVERGED = 0
UNBOUNDED = 1
FLAT = 2
STUCK = 3
IMPOSSIBLE = 4
CROWDED = 5
TIED = 6
# A difference in the objective that rounding does not explain.
CLEARLY = 1e-7
PLACES = 200
POOL = 82 + ARRAYS * (PLACES + 32 + 4 * ARRAYS)
TRIES = 2000
MOST_RESIDUALS = 1000
# Independent starts that must reach the highest of several peaks.
QUORUM = 3


class Task:
    """The inputs of one search, and its working space."""

    end: int
    best_value: float
    lowest_peak: float
    tied_value: float
    value: float
    softness: float
    scale: float
    seed: float
    votes: int
    vote: int
    peak_count: int
    is_crowded: int
    surveyed: int
    place_count: int
    pool_count: int
    kink_count: int
    kink_room: int
    residual_count: int
    kinks: array
    best: zeros(WIDTH)
    lower: zeros(WIDTH)
    upper: zeros(WIDTH)
    point: zeros(WIDTH)
    gradient: zeros(WIDTH)
    step: zeros(WIDTH)
    hessian: zeros(WIDTH * WIDTH)
    curvature: zeros(WIDTH * WIDTH)
    axes: zeros(WIDTH * WIDTH)
    spread: zeros(WIDTH * WIDTH)
    slopes: zeros(SLOPES)
    distances: zeros(ARRAYS)
    typicals: zeros(ARRAYS)
    places: zeros(ARRAYS * PLACES)
    pool: zeros(POOL)
    residuals: zeros(MOST_RESIDUALS * (WIDTH + 1))
    tried: zeros(TRIES)
    peaks: zeros(TRIES)


def maximise(task: Task) -> int:
    """Leaves the highest point in `best`. It is the maximum only if the result is 0."""
    task.end = IMPOSSIBLE
    task.best_value = -inf
    task.lowest_peak = inf
    task.tied_value = -inf
    task.vote = 1
    task.seed = 20011
    if HAS_CHOICES:
        low = task.lower[WHOLE]
        high = task.upper[WHOLE]
        for k in range(CHOICE_COUNT):
            if low <= CHOICES[k] <= high:
                task.lower[WHOLE] = CHOICES[k]
                task.upper[WHOLE] = CHOICES[k]
                climb_from_starts(task, STARTS)
    elif SINGLE_PEAK:
        climb_from_starts(task, 1)
        if task.end != CONVERGED:
            climb_from_starts(task, 4)
    else:
        climb_from_starts(task, STARTS)
        if SEVERAL:
            require_quorum(task)
        elif task.is_crowded > 0:
            return CROWDED
    if HAS_KINKS:
        try_kinks(task)
    if MAY_TIE:
        if task.end == CONVERGED and task.tied_value > task.best_value - CLEARLY:
            return TIED
    if SEVERAL:
        if task.end == CONVERGED and (is_collapsing(task) or is_running_off(task)):
            return STUCK
    return task.end


def climb_from_starts(task: Task, count: int):
    if SEVERAL:
        climb_from_draws(task, count)
    else:
        climb_from_grid(task, count)
    if HAS_RESIDUALS:
        task.vote = 0
        climb_from_exact_fits(task, 16)
        task.vote = 1


def require_quorum(task: Task):
    """A top that few starts reach is a sign of higher ones that none has reached."""
    if task.lowest_peak < task.best_value - 1e-4:
        for turn in range(4):
            climb_from_starts(task, STARTS)
        if task.end == CONVERGED and task.votes < QUORUM:
            task.end = CROWDED


def value_at(task: Task, point: values):
    """The objective, which is -infinity outside the space."""
    for k in range(WIDTH):
        if not (task.lower[k] <= point[k] <= task.upper[k] and isfinite(point[k])):
            return -inf
    value = objective(task, point)
    return -inf if isnan(value) else value


def remember(task: Task, value, end: int):
    """A climb that failed wins if it got clearly higher, for then no peak is the maximum."""
    if MAY_TIE:
        is_as_high: bool = task.end == CONVERGED and abs(value - task.best_value) < CLEARLY
        if end == FLAT or end == CONVERGED and is_as_high and is_other_peak(task, value):
            task.tied_value = max(task.tied_value, value)
    if end != CONVERGED and isfinite(value):
        value -= CLEARLY + 1e-12 * abs(value)
        if HAS_SHAPES:
            if is_spike(task):
                return
    if end == CONVERGED:
        task.lowest_peak = min(task.lowest_peak, value)
    if value > task.best_value - 1e-4:
        task.votes = task.vote if value > task.best_value + 1e-4 else task.votes + task.vote
    if value >= task.best_value and value > -inf:
        task.best[:] = task.point
        task.best_value = value
        task.end = end


def is_other_peak(task: Task, value) -> bool:
    """Whether a valley lies between the task's point and the best one."""
    between = zeros(WIDTH)
    for k in range(WIDTH):
        between[k] = 0.618 * task.point[k] + 0.382 * task.best[k]
    return value_at(task, between) < value - CLEARLY - 1e-12 * abs(value)


def explore(task: Task):
    """Climbs from the task's point, and records where that ends."""
    end: int = ascend(task)
    if HAS_WHOLE:
        if end == CONVERGED:
            try_whole_numbers(task)
        else:
            remember(task, task.value, end)
    else:
        remember(task, task.value, end)


def ascend(task: Task) -> int:
    if SOFTENED:
        return climb_softened(task)
    else:
        end: int = climb(task)
        return STUCK if end == CONVERGED and not falls_away(task) else end


def falls_away(task: Task) -> bool:
    """Far out on a slope that levels off, a climb can seem to converge. A true peak falls away on both sides."""
    probe = zeros(WIDTH)
    for j in range(WIDTH):
        error = sqrt(task.spread[j * WIDTH + j])
        for side in range(2 if error > 3 * abs(task.point[j]) else 0):
            inside: bool = True
            for k in range(WIDTH):
                reach = (0.05 - 0.1 * side) * task.spread[j * WIDTH + k] / error
                probe[k] = task.point[k] + reach
                inside = inside and (reach == 0 or task.lower[k] < probe[k] < task.upper[k])
            if inside and not -inf < value_at(task, probe) < task.value - CLEARLY:
                return False
    return True


def climb_softened(task: Task) -> int:
    """Kinks are rounded and coupled bounds repel, by a softness that is taken towards 0."""
    end: int = STUCK
    kept = zeros(WIDTH)
    earlier = nan
    has_settled: bool = False
    task.scale = task.distances[0]
    for decade in range(FIRST_DECADE, 14):
        kept[:] = task.point
        task.softness = 10**-decade
        ended: int = climb(task)
        if SEVERAL:
            if ended == CONVERGED and end != CONVERGED and is_level(task):
                return FLAT
        has_settled = has_settled or abs(task.value - earlier) < 1e-4 + 1e-9 * abs(task.value)
        earlier = task.value if ended == CONVERGED else nan
        # So near to 0, rounding may stop a climb or carry it over a bound; the last one that converged then stands.
        if end == CONVERGED and decade > 8 and (ended != CONVERGED or value_at(task, task.point) == -inf):
            task.point[:] = kept
        else:
            end = ended
    task.value = value_at(task, task.point)
    # A value that rises with every step towards 0 has no limit.
    if end == CONVERGED and not has_settled:
        return UNBOUNDED
    # A kink or an edge at 0 is hit exactly.
    for k in range(WIDTH):
        kept[k] = 0 if abs(task.point[k]) < 1e-10 * task.scale else task.point[k]
    if value_at(task, kept) >= task.value - 1e-12:
        task.point[:] = kept
    return end


def is_level(task: Task) -> bool:
    """Near a sharp kink, rounding can pass for a curve. With the kinks well rounded, a level direction shows."""
    loose = zeros(WIDTH)
    for k in range(WIDTH):
        loose[k] = 1 if task.lower[k] < task.point[k] < task.upper[k] else 0
    task.softness = 1
    if not is_sound(task, task.point):
        return False
    read_slopes(task)
    plan_step(task, loose)
    for k in range(WIDTH):
        if abs(task.curvature[k * WIDTH + k]) < 1e-13:
            return True
    return False


def try_whole_numbers(task: Task):
    """Holds the whole unknown on each side of a peak, and climbs in the others. The larger wins a tie."""
    peak = zeros(WIDTH)
    peak[:] = task.point
    low = task.lower[WHOLE]
    high = task.upper[WHOLE]
    for side in range(2):
        held = floor(peak[WHOLE]) + side
        if low <= held <= high:
            task.point[:] = peak
            task.point[WHOLE] = held
            task.lower[WHOLE] = held
            task.upper[WHOLE] = held
            end: int = CONVERGED
            task.value = value_at(task, task.point)
            if SEVERAL:
                end = ascend(task)
            remember(task, task.value + side * 1e-13 * abs(task.value), end)
    task.lower[WHOLE] = low
    task.upper[WHOLE] = high
