DECADES = [1e-12, 1e-8, 1e-5, 1e-3, 0.01, 0.1, 0.3, 1, 1.8, 3, 10, 30, 100, 1e3, 1e5, 1e8, 1e12]
SHARES = [0.001, 0.03, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.97, 0.999]


def survey(task: Task, data: values, count: int):
    """Notes where an array of data lies and how widely it spreads, for these suggest where the maximum is."""
    kept: int = whole(min(count, 2000))
    sample = zeros(2000)
    typical = 0
    for k in range(kept):
        sample[k] = data[whole(count / kept * k)]
        typical += abs(sample[k]) / kept
    sort(sample, kept)
    middle = median(sample, kept)
    places: int = whole(min(kept, PLACES))
    for k in range(places):
        task.places[task.place_count] = sample[whole((k + 0.5) * kept / places)]
        task.place_count += 1
    mean_distance = 0
    for k in range(kept):
        sample[k] = abs(sample[k] - middle)
        mean_distance += sample[k] / kept
    distance = median(sample, kept)
    task.distances[task.surveyed] = distance if distance > 0 else mean_distance if mean_distance > 0 else 1
    task.typicals[task.surveyed] = typical
    task.surveyed += 1


def survey_number(task: Task, number):
    data = zeros(1)
    data[0] = number
    survey(task, data, 1)


def draw(task: Task, count: int) -> int:
    """One of so many places, by a seeded generator that every language runs alike."""
    task.seed = fmod(16807 * task.seed, 2147483647)
    return whole(task.seed / 2147483647 * count)


def offer(task: Task, k: int, value):
    if task.lower[k] < value < task.upper[k]:
        task.pool[task.pool_count] = value
        task.pool_count += 1


def offer_size(task: Task, k: int, size):
    offer(task, k, task.lower[k] + size)
    offer(task, k, task.upper[k] - size)
    if not isfinite(task.upper[k] - task.lower[k]):
        offer(task, k, size)
        offer(task, k, -size)


def offer_powers(task: Task, k: int, size):
    offer_size(task, k, size)
    offer_size(task, k, size * size)
    offer_size(task, k, 1 / size)


def fill_pool(task: Task, k: int, dense: bool):
    """The distinct values worth trying for one unknown, in rising order."""
    task.pool_count = 0
    for j in range(task.place_count):
        if dense or j % (1 + whole(task.place_count / (6 * ARRAYS))) == 0:
            offer(task, k, task.places[j])
    for j in range(13):
        offer(task, k, task.lower[k] + (task.upper[k] - task.lower[k]) * SHARES[j])
    for j in range(17):
        offer_size(task, k, DECADES[j])
    for j in range(task.surveyed):
        offer_powers(task, k, task.distances[j])
        offer_powers(task, k, task.typicals[j])
        offer_size(task, k, task.distances[j] / 4)
        offer_size(task, k, task.distances[j] * 3)
        for m in range(task.surveyed):
            offer_size(task, k, task.distances[j] / task.distances[m])
    offer(task, k, 0)
    if task.pool_count == 0:
        task.pool[0] = task.lower[k]
        task.pool_count = 1
    sort(task.pool, task.pool_count)
    distinct: int = 1
    for j in range(task.pool_count):
        if task.pool[j] > task.pool[distinct - 1]:
            task.pool[distinct] = task.pool[j]
            distinct += 1
    task.pool_count = distinct


def start_value(task: Task, point: values):
    value = value_at(task, point)
    return value if value < inf else -inf


def take_highest(task: Task, count: int) -> int:
    """The place of the highest try that is left, or -1."""
    best: int = place_of_max(task.tried, count)
    if task.tried[best] == -inf:
        return -1
    task.tried[best] = -inf
    return best


def climb_from_grid(task: Task, count: int):
    """With one unknown: climbs from the highest peaks of a grid. On a bounded range, it is refined to show them all."""
    fill_pool(task, 0, count > 1)
    scan(task, 5 if count > 1 else 1)
    if MAY_HAVE_PEAKS:
        if isfinite(task.upper[0] - task.lower[0]):
            count = refine(task)
    if task.peak_count > TRIES:
        task.is_crowded = 1
        return
    for start in range(count):
        place: int = take_highest(task, whole(max(task.peak_count, 1)))
        if place >= 0:
            task.point[0] = task.peaks[place]
            explore(task)


def refine(task: Task) -> int:
    """Scans finer grids until one shows no new peaks, and gives the number of climbs that its peaks deserve."""
    for turn in range(5):
        earlier: int = task.peak_count
        parts: int = whole(16 * 3**turn + 1)
        scan(task, parts)
        if task.peak_count <= earlier and 8 * task.peak_count <= parts * task.pool_count:
            return whole(min(task.peak_count, 200))
        if task.peak_count > TRIES:
            break
    task.is_crowded = 1
    return 0


def scan(task: Task, parts: int):
    """Lists the peaks of a grid that cuts each gap in the pool into so many parts. Ripples of rounding do not count."""
    task.peak_count = 0
    task.tried[0] = -inf
    is_rising: bool = True
    # The highest point since the grid began to rise, or the lowest since it began to fall.
    extreme = -inf
    place = task.pool[0]
    for j in range((task.pool_count - 1) * parts + 1):
        gap: int = whole(j / parts)
        task.point[0] = task.pool[gap]
        if j % parts > 0:
            task.point[0] += (task.pool[gap + 1] - task.pool[gap]) * (j % parts) / parts
        value = start_value(task, task.point)
        change = value - extreme if is_rising else extreme - value
        if change < -CLEARLY - 1e-9 * abs(max(value, extreme)):
            if is_rising:
                add_peak(task, place, extreme)
            is_rising = not is_rising
            change = 1
        if change > 0:
            extreme = value
            place = task.point[0]
    if is_rising:
        add_peak(task, place, extreme)


def add_peak(task: Task, place, value):
    if task.peak_count < TRIES:
        task.peaks[task.peak_count] = place
        task.tried[task.peak_count] = value
    task.peak_count += 1


def climb_from_draws(task: Task, count: int):
    """With several unknowns: climbs from some seeded draws."""
    tries: int = whole(min(60 * count * WIDTH, TRIES))
    draws = zeros(TRIES * WIDTH)
    for k in range(WIDTH):
        fill_pool(task, k, count > 1)
        for j in range(tries):
            draws[j * WIDTH + k] = task.pool[draw(task, task.pool_count)]
    for j in range(tries):
        for k in range(WIDTH):
            task.point[k] = draws[j * WIDTH + k]
        task.tried[j] = start_value(task, task.point)
    climb_from_ranked(task, draws, tries, count, False)


def climb_from_ranked(task: Task, points: values, tries: int, count: int, are_close: bool):
    """Climbs from the highest of some points. Unless they are close to peaks, it also goes far down the ranking."""
    started: int = 0
    last = nan
    for rank in range(tries):
        value = task.tried[place_of_max(task.tried, tries)]
        place: int = take_highest(task, tries)
        if started == count or place < 0 and rank > 0:
            break
        is_new: bool = not abs(value - last) < CLEARLY
        if is_new if are_close else rank >= started + (tries / 8) ** (started / count) - 1:
            last = value
            for k in range(WIDTH):
                task.point[k] = points[whole(max(place, 0)) * WIDTH + k]
            if rank == 0:
                sweep(task, count > 1)
            explore(task)
            started += 1


def sweep(task: Task, dense: bool):
    """Improves the task's point one unknown at a time, twice over."""
    highest = start_value(task, task.point)
    for turn in range(2 * WIDTH):
        k: int = turn % WIDTH
        best = task.point[k]
        fill_pool(task, k, dense)
        for j in range(task.pool_count):
            task.point[k] = task.pool[j]
            value = start_value(task, task.point)
            if value > highest:
                highest = value
                best = task.pool[j]
        task.point[k] = best
