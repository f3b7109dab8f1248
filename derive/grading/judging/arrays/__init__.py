"""The judge where some values are arrays: their axes are taken, so a formula is tried on one data set at a time."""
