def OWN_sample(values, name):
    array = np.asarray(values)
    is_text = array.dtype == object and any(isinstance(value, str) for value in array.flat)
    if array.ndim != 1 or array.dtype.kind not in "biufO" or is_text or np.ma.is_masked(values):
        raise ValueError(f"{name} must be a flat sequence of numbers, none missing")
    return array.astype(np.float64, copy=False)
