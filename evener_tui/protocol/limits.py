"""Limits that the first frame needs too, so this file imports nothing."""

DRAFT_LIMIT = 4 << 20
