"""Answers about vectors, matrices and groups: the same grammar, with products in order and entries by index."""
