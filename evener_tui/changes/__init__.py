"""What calls did to files, and whose doing each change is: recording that, showing it, and taking it back.

Paths are bytes, since a file's name need not be text. They start at the project's root, or are absolute if they lie
outside it. All but `recorder.py` blocks.
"""
