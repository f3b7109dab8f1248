"""Marking a whole class: the submissions, their marks, and the reports."""
