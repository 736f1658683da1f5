"""The benchmark's echo tool on the official Python SDK."""

from mcp.server import MCPServer

server = MCPServer("python-sdk", log_level="WARNING")


# Async, since a plain function would be sent to a thread. Text alone, like the other contestants.
@server.tool(structured_output=False)
async def echo(text: str) -> str:
    """Return the text."""
    return text


server.run()
