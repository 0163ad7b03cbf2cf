"""Widgets draw values as lines, and do no I/O. `standalone` has those that any Textual app can mount."""
