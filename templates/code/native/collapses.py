def OWN_collapses(turn, point):
    try:
        turn(point)
    except ValueError as error:
        return "without bound" in str(error) or "no single maximum" in str(error)
    return False
