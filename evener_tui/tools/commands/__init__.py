"""What a shell command would do here, before it runs."""
