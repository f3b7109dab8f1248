"""Matrix notation: its nodes, and their values at concrete sizes."""
