"""One clip from its frames to its output. ``clip.anonymize_clip`` shows the steps in order."""
