"""Refine a face through a Stable Diffusion WebUI."""
