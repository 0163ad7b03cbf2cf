"""Reading and adopting a Claude Code set-up."""
