"""Logging in to a provider in a browser, and keeping the tokens."""
