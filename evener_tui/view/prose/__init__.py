"""A model's Markdown as styled lines."""
