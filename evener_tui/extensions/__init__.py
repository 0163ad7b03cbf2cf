"""Skills, commands, plugins and roles: finding them, reading them, rendering them."""
