from cli_chat import tool


@tool(read_only=True)
def loaves_left() -> int:
    """How many loaves are left."""
    return 7
