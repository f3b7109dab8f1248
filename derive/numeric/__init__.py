"""From a solution to numbers: the `Plan`, its NumPy form, and the numeric search."""
