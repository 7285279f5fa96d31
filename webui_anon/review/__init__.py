"""Checking, reviewing and signing off a finished output folder."""
