"""Indexed expressions: their nodes, sums and derivatives, values at small sizes, and matrix notation."""
