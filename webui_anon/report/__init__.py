"""Pages and tables made from saved results. Nothing is measured here."""
