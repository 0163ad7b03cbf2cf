"""The client scenarios of the MCP conformance suite, through our own client. `make conformance` runs them."""
