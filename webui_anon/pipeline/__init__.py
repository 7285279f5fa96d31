"""Join the stages: analyze a clip, render it, record what happened."""
