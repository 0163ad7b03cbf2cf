"""Skills: finding and reading them, telling the model of them, and hints."""
