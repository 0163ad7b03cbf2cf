"""Delegates: sessions with a frozen role, which the model starts with a tool."""
