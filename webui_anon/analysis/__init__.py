"""Find the faces of a clip, follow them, and tell people apart."""
