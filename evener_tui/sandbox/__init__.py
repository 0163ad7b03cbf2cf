"""Where commands run: the sandbox's policy, bubblewrap, and child processes."""
