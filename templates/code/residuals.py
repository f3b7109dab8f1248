def add_residual(task: Task, factors: values):
    """The residual is the last factor, plus the others times the unknowns. Of very many, a random share is kept."""
    place: int = task.residual_count
    task.residual_count += 1
    if place >= MOST_RESIDUALS:
        place = draw(task, task.residual_count)
    if place < MOST_RESIDUALS:
        for k in range(WIDTH + 1):
            task.residuals[place * (WIDTH + 1) + k] = factors[k]


def fit_exactly(task: Task, first: int, count: int):
    """Moves the task's point so that one residual vanishes, and as many drawn ones as that leaves room for."""
    rows = zeros(RANK * WIDTH)
    for j in range(RANK):
        start: int = (first if j == 0 else draw(task, count)) * (WIDTH + 1)
        miss = task.residuals[start + WIDTH]
        for k in range(WIDTH):
            rows[j * WIDTH + k] = task.residuals[start + k]
            miss += rows[j * WIDTH + k] * task.point[k]
        # The move is at right angles to the earlier rows, so that their residuals stay 0.
        for m in range(j + 1):
            overlap = 0
            for k in range(WIDTH):
                overlap += rows[j * WIDTH + k] * rows[m * WIDTH + k]
            for k in range(WIDTH):
                if m < j:
                    rows[j * WIDTH + k] -= overlap * rows[m * WIDTH + k]
                elif overlap > 0:
                    task.point[k] -= miss * rows[j * WIDTH + k] / overlap
                    rows[j * WIDTH + k] /= sqrt(overlap)


def climb_from_exact_fits(task: Task, climbs: int):
    """A law with heavy tails has its peaks where a few observations are fitted closely, and the rest given up."""
    task.residual_count = 0
    list_residuals(task)
    count: int = whole(min(task.residual_count, MOST_RESIDUALS))
    tries: int = whole(min(count * (4 * count) ** (RANK - 1), TRIES))
    starts = zeros(TRIES * WIDTH)
    for j in range(tries):
        task.point[:] = task.best
        fit_exactly(task, j % count, count)
        for k in range(WIDTH):
            task.point[k] = clip(task.point[k], task.lower[k], task.upper[k])
            starts[j * WIDTH + k] = task.point[k]
        task.tried[j] = start_value(task, task.point)
    climb_from_ranked(task, starts, tries, climbs, True)
