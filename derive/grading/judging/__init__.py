"""Whether claims hold, by their values on data sets from the model."""
