"""What calls did to a project's files: recording it, showing it as a patch, and taking it back.

Paths are bytes, relative to the project's root, since a file's name need not be text. Everything here blocks.
"""
