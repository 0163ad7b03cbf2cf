"""Reading the files that define hooks."""
