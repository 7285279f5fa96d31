"""Fit the statistics in ``webui_anon/data`` from FairFace."""
