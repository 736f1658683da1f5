"""The benchmark's echo tool on FastMCP."""

from fastmcp import FastMCP

server = FastMCP("fastmcp")


# Async, since a plain function would be sent to a thread. Text alone, like the other contestants.
@server.tool(output_schema=None)
async def echo(text: str) -> str:
    """Return the text."""
    return text


# The banner would look for a newer release on the internet.
server.run(show_banner=False, log_level="WARNING")
