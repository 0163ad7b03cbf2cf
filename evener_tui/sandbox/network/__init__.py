"""One private network for all the confined commands of a session, and the few ways out of it and into it."""
