"""Reads matrix notation, with the grammar and the tokens of scalar answers."""
