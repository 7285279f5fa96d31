"""Follow faces through time. Nothing here removes cover: tracking and smoothing only add to it."""
