"""A server on the official Python SDK: on stdio, or on the listening socket that it is given."""

import socket
import sys
from typing import Annotated

import uvicorn
from mcp.server import MCPServer
from mcp.server.mcpserver import Context
from mcp.types import ToolAnnotations
from pydantic import Field

server = MCPServer("weather")
Region = Annotated[str, Field(json_schema_extra={"x-mcp-header": "Region"})]


@server.tool(annotations=ToolAnnotations(read_only_hint=True))
async def forecast(region: Region, context: Context) -> dict[str, str]:
    """Say what the weather will be. Over HTTP, the SDK wants the region in a header too."""
    await context.report_progress(1, 2, "Looking up")
    return {"region": region, "sky": "clear"}


if len(sys.argv) > 1:
    config = uvicorn.Config(server.streamable_http_app(), log_level="warning")
    uvicorn.Server(config).run([socket.socket(fileno=int(sys.argv[1]))])
else:
    server.run()
