"""The one door between a client and a session."""
