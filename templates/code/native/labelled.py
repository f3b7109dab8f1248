def OWN_labelled(values, ranks, message):
    array = np.asarray(values)
    if array.ndim not in ranks or np.ma.is_masked(values):
        raise ValueError(message)
    if array.dtype.kind not in "biu":
        items = np.asarray(values, object).ravel()
        is_text = all(isinstance(item, str) for item in items)
        if not is_text and not all(isinstance(item, (int, float, np.number)) and np.isfinite(item) for item in items):
            raise ValueError(message)
        array = array.astype(str if is_text else float)
    return array
