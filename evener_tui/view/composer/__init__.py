"""The draft as it is edited: the cursor and undo, its rows, and the menu."""
