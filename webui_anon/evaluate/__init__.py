"""Experiments on any anonymizer's output: the benchmark, parameter sweeps and the user study."""
