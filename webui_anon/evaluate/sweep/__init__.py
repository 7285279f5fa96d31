"""Run and measure one input at many settings."""
