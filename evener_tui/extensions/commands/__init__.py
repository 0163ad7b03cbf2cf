"""Slash commands and template skills: finding and expanding them."""
