"""Pure models behind the widgets. No Textual and no I/O."""
