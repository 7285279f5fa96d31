"""Find faces at any rotation and size."""
