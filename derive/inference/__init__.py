"""From a model to its estimator. Yields steps as data, with no prose."""
