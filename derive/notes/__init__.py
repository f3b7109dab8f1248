"""Steps to documents. The sentences and the layouts are in the top-level `templates/`."""
