"""Files, paths, child processes and secrets, with nothing of this product in them."""
