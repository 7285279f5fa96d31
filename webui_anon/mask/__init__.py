"""Decide which pixels belong to a face, and write only those."""
