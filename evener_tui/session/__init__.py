"""A session: its journal, the fold over it, and the loop that extends it."""
