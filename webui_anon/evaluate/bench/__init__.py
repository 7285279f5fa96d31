"""Measure any anonymizer's output against its input."""
