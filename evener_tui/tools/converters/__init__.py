"""Documents as text. Each converter is a program, since odd input can keep a parser busy for minutes."""
