"""Estimates with their standard errors, intervals and predictions."""

from derive.fitting.fit import Fit
from derive.fitting.intervals import Intervals

__all__ = ["Fit", "Intervals"]
