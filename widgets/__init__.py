"""Widgets take values and post intents. They do no I/O."""
