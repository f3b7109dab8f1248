"""Multivariate normal factors, whose objective is a quadratic form and a log-determinant."""
