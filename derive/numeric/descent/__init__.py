"""Newton's method for one point with many entries, and the search from many starts."""
