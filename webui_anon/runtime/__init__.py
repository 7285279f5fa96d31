"""Model files, inference engines, threads and safe writes."""
