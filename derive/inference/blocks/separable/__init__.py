"""Unknowns with an index over which the objective separates, so that one cell of them is a scalar problem."""
