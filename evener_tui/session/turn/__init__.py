"""Running a turn: the loop, admitting inputs, sending requests, tool calls and questions."""
