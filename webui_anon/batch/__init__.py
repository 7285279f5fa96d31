"""Run the clip pipeline over many files: inputs, resuming, workers and the output folder."""
