"""Models with vectors, matrices or groups, read as independent parts."""
