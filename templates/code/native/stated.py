def OWN_stated(labels, name, needed, names):
    """The labels that the caller lists for an input, if any."""
    is_listed = isinstance(labels, dict)
    if not (labels.keys() <= {*names} if is_listed else labels in (None, "seen")):
        raise ValueError(f'labels must be "seen", or a dict with keys among {", ".join(names)}')
    given = labels.get(name) if is_listed else labels
    if given is None and needed:
        raise ValueError(f'with a prior, unseen labels matter: pass labels={{"{name}": [...]}} or labels="seen"')
    return None if isinstance(given, str) and given == "seen" else given
