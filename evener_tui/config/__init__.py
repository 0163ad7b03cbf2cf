"""Folders, settings, keys and trust."""
