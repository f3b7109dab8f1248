def OWN_stated(labels, own, needed, names):
    """The labels that the caller lists for the inputs on one axis, if any."""
    is_listed = isinstance(labels, dict)
    if not (labels.keys() <= {*names} if is_listed else labels in (None, "seen")):
        raise ValueError(f'labels must be "seen", or a dict with keys among {", ".join(names)}')
    given = [each for each in (map(labels.get, own) if is_listed else [labels]) if each is not None]
    if needed and not given:
        raise ValueError(f'with a prior, unseen labels matter: pass labels={{"{own[0]}": [...]}} or labels="seen"')
    lists = [each for each in given if not (isinstance(each, str) and each == "seen")]
    if not all(np.array_equal(each, lists[0]) for each in lists):
        raise ValueError(f"{' and '.join(own)} must have the same labels")
    return lists[0] if lists else None
