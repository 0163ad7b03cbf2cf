"""The App and its screens: wiring between widgets and a session."""
