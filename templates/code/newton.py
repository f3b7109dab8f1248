MOST_STEPS = 400
# A gain in the objective that is not worth a step.
NEGLIGIBLE = 1e-9


def diagonalise(task: Task):
    """Jacobi's method. It leaves the eigenvalues on the diagonal of the curvature, and their vectors in the axes."""
    for j in range(WIDTH):
        for k in range(WIDTH):
            task.axes[j * WIDTH + k] = 1 if j == k else 0
    for turn in range(12):
        for p in range(WIDTH):
            for q in range(p):
                if abs(task.curvature[p * WIDTH + q]) > 1e-18:
                    gap = task.curvature[q * WIDTH + q] - task.curvature[p * WIDTH + p]
                    rotate(task, p, q, atan(2 * task.curvature[p * WIDTH + q] / gap) / 2)


def rotate(task: Task, p: int, q: int, angle):
    """Turns two axes, and the curvature with them."""
    c = cos(angle)
    s = sin(angle)
    for k in range(WIDTH):
        first = task.curvature[k * WIDTH + p]
        task.curvature[k * WIDTH + p] = c * first - s * task.curvature[k * WIDTH + q]
        task.curvature[k * WIDTH + q] = s * first + c * task.curvature[k * WIDTH + q]
        first = task.axes[k * WIDTH + p]
        task.axes[k * WIDTH + p] = c * first - s * task.axes[k * WIDTH + q]
        task.axes[k * WIDTH + q] = s * first + c * task.axes[k * WIDTH + q]
    for k in range(WIDTH):
        first = task.curvature[p * WIDTH + k]
        task.curvature[p * WIDTH + k] = c * first - s * task.curvature[q * WIDTH + k]
        task.curvature[q * WIDTH + k] = s * first + c * task.curvature[q * WIDTH + k]


def plan_step(task: Task, loose: values) -> bool:
    """Newton's step in the free unknowns, and whether the objective curves down in all their directions.

    Where it does not, the curvature is taken by its size, so that the step still goes uphill.
    """
    unit = zeros(WIDTH)
    for k in range(WIDTH):
        unit[k] = sqrt(abs(task.hessian[k * WIDTH + k]))
        if unit[k] < 1e-150:
            unit[k] = max(sqrt(abs(task.gradient[k])), 1e-150)
    for j in range(WIDTH):
        for k in range(WIDTH):
            task.curvature[j * WIDTH + k] = 1 if j == k else 0
            if loose[j] * loose[k] > 0:
                task.curvature[j * WIDTH + k] = -task.hessian[j * WIDTH + k] / unit[j] / unit[k]
    if SEVERAL:
        diagonalise(task)
    else:
        task.axes[0] = 1
    definite: bool = True
    for j in range(WIDTH):
        definite = definite and task.curvature[j * WIDTH + j] > 1e-13
        task.step[j] = 0
        for k in range(WIDTH):
            spread = 0
            for m in range(WIDTH):
                size = max(abs(task.curvature[m * WIDTH + m]), 1e-13)
                spread += task.axes[j * WIDTH + m] * task.axes[k * WIDTH + m] / size
            task.spread[j * WIDTH + k] = spread / unit[j] / unit[k] if loose[j] * loose[k] > 0 else 0
            task.step[j] += task.spread[j * WIDTH + k] * task.gradient[k]
    return definite


def is_sound(task: Task, point: values) -> bool:
    """Works out the derivatives at a point, and tells whether all are finite."""
    derivatives(task, point)
    for k in range(SLOPES):
        if not isfinite(task.slopes[k]):
            return False
    return True


def move_to(task: Task, point: values):
    """Stands on the point whose derivatives were worked out last."""
    task.point[:] = point
    task.value = -inf if isnan(task.slopes[0]) else task.slopes[0]
    read_slopes(task)


def read_slopes(task: Task):
    place: int = WIDTH + 1
    for j in range(WIDTH):
        task.gradient[j] = task.slopes[j + 1]
        for k in range(j, WIDTH):
            task.hessian[j * WIDTH + k] = task.slopes[place]
            task.hessian[k * WIDTH + j] = task.slopes[place]
            place += 1


def is_at_wall(task: Task, k: int, room) -> bool:
    """Whether an edge is so near that reaching it would gain nothing."""
    slope = abs(task.gradient[k])
    return room * slope < 100 * NEGLIGIBLE and room * abs(task.hessian[k * WIDTH + k]) < slope


def climb(task: Task) -> int:
    """Newton's method in a box, from the task's point. A step is cut at the box, and shortened until it gains."""
    trial = zeros(WIDTH)
    trial[:] = task.point
    sound: bool = is_sound(task, trial)
    move_to(task, trial)
    if not sound:
        return STUCK if isfinite(task.value) else IMPOSSIBLE
    loose = zeros(WIDTH)
    peak = zeros(WIDTH)
    last_step = zeros(WIDTH)
    # An edge at which the objective has no value is a wall: it is only approached.
    walls = zeros(WIDTH)
    approaches: int = 0
    reach = 1
    last_gain = nan
    for turn in range(MOST_STEPS):
        for k in range(WIDTH):
            peak[k] = task.upper[k] if task.gradient[k] > 0 else task.lower[k]
            room = abs(peak[k] - task.point[k])
            at_wall: bool = walls[k] > 0 and approaches >= 3 and is_at_wall(task, k, room)
            loose[k] = 0 if room == 0 or task.lower[k] == task.upper[k] or at_wall else 1
        definite: bool = plan_step(task, loose)
        gain = 0
        farthest = 0
        tiny: bool = True
        shrinking: bool = True
        for k in range(WIDTH):
            step = abs(task.step[k])
            gain += task.gradient[k] * task.step[k]
            farthest = max(farthest, abs(task.point[k]))
            tiny = tiny and step <= 1e-10 * abs(task.point[k])
            shrinking = shrinking and (step <= 1e-5 * abs(task.point[k]) or step <= 0.02 * abs(last_step[k]))
            if loose[k] > 0:
                peak[k] = clip(task.point[k] + task.step[k], task.lower[k], task.upper[k])
        settled: bool = gain < NEGLIGIBLE + 1e-15 * abs(task.value) and not gain > 0.01 * last_gain
        if definite and (tiny or shrinking and settled):
            task.point[:] = peak
            return CONVERGED
        if tiny or reach < 1e-18 or approaches > 40 or not farthest < 1e150:
            return UNBOUNDED if approaches > 8 else FLAT if not definite and gain < NEGLIGIBLE else STUCK
        moved: bool = False
        braked: bool = False
        for k in range(WIDTH):
            wanted = task.point[k] + reach * task.step[k]
            trial[k] = clip(wanted, task.lower[k], task.upper[k])
            if walls[k] > 0:
                low = task.point[k] + 0.9 * (task.lower[k] - task.point[k])
                trial[k] = clip(wanted, low, task.point[k] + 0.9 * (task.upper[k] - task.point[k]))
                braked = braked or trial[k] != wanted
            moved = moved or trial[k] != task.point[k]
        sound = is_sound(task, trial)
        rounding = 1e-13 * abs(task.value) + (1e-7 if gain < 1e-6 and reach == 1 else 0)
        if sound and moved and task.slopes[0] >= task.value - rounding:
            move_to(task, trial)
            approaches = approaches + 1 if braked else approaches if gain < 1e-3 else 0
            last_step[:] = task.step
            last_gain = gain
            reach = 1
        else:
            shortening = 0.3 if reach > 0.01 else 0.05
            for k in range(WIDTH):
                on_edge: bool = trial[k] == task.lower[k] or trial[k] == task.upper[k]
                if not sound and on_edge and trial[k] != task.point[k] and walls[k] == 0:
                    walls[k] = 1
                    shortening = 1
            reach *= shortening
    return STUCK


def clip(value, low, high):
    return low if value < low else high if value > high else value
