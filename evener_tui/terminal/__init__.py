"""Every use of Textual's private parts: frames out, keys in, signals."""
