"""Carrying AppWire: in-process, over a stream, a Unix socket or ssh."""
