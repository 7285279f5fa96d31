"""Describe a face: an identity embedding, an age group and a gender."""
