"""What plugs into a session: see `session/feature.py`. No feature imports another."""
