NODES = 202
TERMS = 1500


@elementwise
def reach_at(t):
    """From 1e-23 to 1e23 as t goes from -4.2 to 4.2, and densest near 1."""
    return exp(0.7853981633974483 * (exp(t) - exp(-t)))


@elementwise
def node_at(reach, low, high):
    """Double-exponential nodes crowd towards both ends, of which one may be infinite."""
    if low == -inf:
        return high - reach
    if high == inf:
        return low + reach
    return where(reach < 1, low + (high - low) / (1 + reach**-2), high - (high - low) / (1 + reach**2))


def summit(which: int, low, high, given: values):
    """A point near the integrand's highest one. Nodes that crowd there resolve a bump of any width."""
    best = min(max(0, low), high)
    highest = 0
    points = zeros(68)
    sizes = zeros(68)
    for turn in range(3):
        centre = best
        for side in range(2):
            start = low if side == 0 else centre
            end = centre if side == 0 else high
            for k in every(68):
                point = node_at(reach_at(k / 8 - 4.2), start, end)
                size = abs(integrand(which, point, given))
                points[k] = point
                sizes[k] = where(start < point < end and isfinite(size), size, 0)
            place: int = place_of_max(sizes, 68)
            if sizes[place] > highest:
                highest = sizes[place]
                best = points[place]
    return best


def integral(which: int, low, high, given: values):
    """Not a number where half of the nodes give another value."""
    middle = summit(which, low, high, given)
    parts = zeros(NODES)
    sizes = zeros(NODES)
    alternate = zeros(NODES)
    total = 0
    scale = 0
    doubt = 0
    for side in range(2):
        start = low if side == 0 else middle
        end = middle if side == 0 else high
        for k in every(NODES):
            t = k / 24 - 4.2
            reach = reach_at(t)
            point = node_at(reach, start, end)
            part = integrand(which, point, given) * reach * (exp(t) + exp(-t)) * (0.7853981633974483 / 24)
            if isfinite(end - start):
                part = part * 2 * (end - start) * reach / (1 + reach**2) ** 2
            parts[k] = where(start < point < end and isfinite(part), part, 0)
            sizes[k] = abs(parts[k])
            alternate[k] = parts[k] * (1 - 2 * fmod(k, 2))
        total += total_of(parts, NODES)
        scale += total_of(sizes, NODES)
        doubt += total_of(alternate, NODES)
    return total if abs(doubt) <= 1e-5 * scale else nan


def series(which: int, low, high, given: values):
    """The sum over the whole numbers around the largest term; not a number where the terms left out may matter."""
    start = -floor(-max(low, min(summit(which, low, high, given) - TERMS / 3, high - TERMS + 1)))
    parts = zeros(TERMS)
    sizes = zeros(TERMS)
    for k in every(TERMS):
        part = integrand(which, start + k, given)
        parts[k] = where(start + k <= high and isfinite(part), part, 0)
        sizes[k] = abs(parts[k])
    doubt = (sizes[0] if start - 1 >= low else 0) + (sizes[TERMS - 1] if start + TERMS <= high else 0)
    return total_of(parts, TERMS) if doubt <= 1e-11 * total_of(sizes, TERMS) else nan
