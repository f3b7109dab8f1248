"""The working for each kind of part, in matrix notation and checked by value."""
