"""Ways to fill a face's mask."""
