def OWN_labelled(values, name, rank):
    array = np.asarray(values)
    if array.ndim != rank or not array.size:
        raise ValueError(f"{name} must hold labels, along {rank} axes")
    if array.dtype.kind not in "biu":
        items = np.asarray(values, object).ravel()
        is_text = all(isinstance(item, str) for item in items)
        if not is_text and not all(isinstance(item, (int, float, np.number)) and np.isfinite(item) for item in items):
            raise ValueError(f"{name} must hold only text or only numbers, none missing")
        array = array.astype(str if is_text else float)
    return array
