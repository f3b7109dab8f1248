"""Judges the lines of a worked answer about vectors."""
