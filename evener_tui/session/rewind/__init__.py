"""Recording what a session's calls change, and taking files and the conversation back."""
