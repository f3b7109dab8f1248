"""Vector estimators in NumPy: one module for each kind of stage."""
