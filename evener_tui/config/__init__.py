"""Flags, settings files, and the small records kept between runs."""
