"""Answering AppWire: the sessions of this process, the hub, and a handler for each method."""
