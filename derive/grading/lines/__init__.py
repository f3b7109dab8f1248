"""The kinds of line in a worked solution, one module for each."""
