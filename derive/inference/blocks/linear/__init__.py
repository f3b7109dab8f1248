"""Unknowns that enter through a linear predictor."""
