"""The judge where every unknown and datum is a number: one pass over a formula tries many data sets."""
