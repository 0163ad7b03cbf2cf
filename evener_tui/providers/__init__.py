"""Model protocols behind one request type."""
