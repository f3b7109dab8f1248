"""Formulas as a lecturer writes them. `layout` decides the order; `latex` and `text` only spell it."""
