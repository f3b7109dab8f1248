def OWN_attempted(work, point):
    try:
        return work(point)
    except ValueError:
        return None
