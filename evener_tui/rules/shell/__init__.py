"""What a shell command would run, as far as its text shows. Whatever is not understood here asks."""
