"""Every use of the MCP SDK. Importing any of it is slow: see `server.load_sdk`."""

import logging

# Its records would reach the terminal under the TUI, and can hold addresses with keys.
for _name in ("mcp", "client"):
    logging.getLogger(_name).addHandler(logging.NullHandler())
    logging.getLogger(_name).propagate = False
