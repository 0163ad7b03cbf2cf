"""Changing the plugin store. Sessions only read it, through `extensions.installed`."""
