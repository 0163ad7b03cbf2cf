"""Adding skills from other places, and keeping them as their lock says."""
