"""A session's events as entries, and those as rows and words."""
