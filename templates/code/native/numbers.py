def OWN_numbers(values, ranks, message):
    array = np.asarray(values.toarray() if hasattr(values, "toarray") else values)
    is_other = array.dtype == object and any(value is None or isinstance(value, str) for value in array.flat)
    if array.ndim not in ranks or array.dtype.kind not in "biufO" or is_other or np.ma.is_masked(values):
        raise ValueError(message)
    return array.astype(np.float64, order="C", copy=False)[()]
