"""Getting the skills and commands that an input asks for to the model."""
