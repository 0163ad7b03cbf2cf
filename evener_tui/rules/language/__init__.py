"""Permission rules as they are written and kept. `permissions/` applies them."""
