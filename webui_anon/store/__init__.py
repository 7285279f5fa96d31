"""The work folder: records, fingerprints, stored edits and the cache."""
