"""One file for each protocol that model servers speak, and what they share."""
