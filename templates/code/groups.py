def levels(values: array, given: array, message: words):
    """The labels in sorted order: those that the caller lists, or else those seen."""
    if is_missing(given):
        return sorted_set(values)
    listed = sorted_set(labelled(given, (1,), message))
    if size(listed) != size(given) or not all_of(is_among(values, listed)):
        fail(message)
    return listed


def spread(value: array, count: int):
    """One number, or as many, for each of `count` places."""
    return zeros(count) + flat(value)


def arrange(places: array, count: int, bounds: array, cells: int):
    """Each row's cell becomes its place in the order of the cells, where cell k runs from bounds[k] to bounds[k + 1]."""
    for i in range(count):
        bounds[whole(places[i]) + 1] += 1
    start = 0
    for k in range(cells):
        length = bounds[k + 1]
        bounds[k + 1] = start
        start += length
    for i in range(count):
        cell: int = whole(places[i])
        places[i] = bounds[cell + 1]
        bounds[cell + 1] += 1
