"""Tools: Python functions and MCP servers. A turn that is offered none imports none of this."""
