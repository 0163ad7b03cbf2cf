"""The built-in controls. `table.py` lists them all, and each other file has those of one topic."""
