"""Measuring skills with a real model: a client of AppWire."""
