"""From a student's text to statements: tokens, then formulas among the prose, then trees, then expressions."""
