"""Plugins: their manifests, marketplaces, and the store of installed ones."""
