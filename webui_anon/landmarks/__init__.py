"""Fit a mesh, with pupils, to a detected face."""
