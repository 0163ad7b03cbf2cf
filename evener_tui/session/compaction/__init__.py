"""Keeping the context within the window: the budget, the cut, the summary and the reloads."""
