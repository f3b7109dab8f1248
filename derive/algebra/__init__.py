"""Expressions over samples: nodes, rewriting rules, signs, values and printers. Knows no distribution."""
