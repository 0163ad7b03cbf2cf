"""What a session finds around it, and what of that the user has agreed to."""
