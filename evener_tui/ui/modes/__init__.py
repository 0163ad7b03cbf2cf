"""Who has the keyboard: the composer, the browsed transcript above it, or a dialog above both."""
