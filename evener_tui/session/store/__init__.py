"""What a session keeps: its journal, and the state that the events fold into."""
