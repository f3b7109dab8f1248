"""The NumPy form of a plan: the code that is written for it, and what that code calls."""
