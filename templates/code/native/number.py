def OWN_number(value, name):
    if value is None or isinstance(value, (str, complex)) or np.ndim(value) != 0:
        raise ValueError(f"{name} must be one number")
    return np.float64(value)
