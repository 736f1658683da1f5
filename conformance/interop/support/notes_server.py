"""A server on the official Python SDK, which keeps notes in the folder that it is given."""

import sys
from datetime import UTC, datetime
from pathlib import Path
from uuid import uuid4

from mcp.server import MCPServer
from mcp.types import ToolAnnotations

server = MCPServer("notes")
folder = Path(sys.argv[1])


@server.tool()
def add_note(text: str) -> dict[str, str]:
    """Save a note under a new id."""
    note = str(uuid4())
    path = folder / note
    path.write_text(text)
    return {"id": note, "path": str(path), "saved": datetime.now(UTC).isoformat()}


@server.tool(annotations=ToolAnnotations(read_only_hint=True))
def read_note(note: str) -> str:
    """Give the text of a note."""
    return (folder / note).read_text()


server.run()
