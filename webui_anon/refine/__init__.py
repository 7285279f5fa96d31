"""Have a WebUI repaint surrogates, and check what comes back."""
