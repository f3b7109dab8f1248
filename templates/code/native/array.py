def OWN_array(values, name, ranks):
    array = np.asarray(values.toarray() if hasattr(values, "toarray") else values)
    is_text = array.dtype == object and any(isinstance(value, str) for value in array.flat)
    if array.ndim not in ranks or array.dtype.kind not in "biufO" or is_text or not array.size:
        raise ValueError(f"{name} must hold numbers, along {' or '.join(map(str, ranks))} axes")
    array = array.astype(np.float64, order="C", copy=False)
    if np.ma.is_masked(values) or not np.all(np.isfinite(array)):
        raise ValueError(f"{name} must be finite and not missing")
    return array
