"""What `evener-tui check` tells an author, beyond what the loader tells every session."""
