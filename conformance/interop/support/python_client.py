"""Lists and calls tools with the Python SDK. Its one argument, and its output, are JSON."""

import asyncio
import json
import sys

from mcp import Client, StdioServerParameters
from mcp.client.sse import sse_client


async def main() -> None:
    task = json.loads(sys.argv[1])
    match task["transport"]:
        case "stdio":
            client = Client(StdioServerParameters(**task["launch"]), mode=task["mode"])
        case "sse":
            client = Client(sse_client(task["url"]), mode=task["mode"])
        case _:
            client = Client(task["url"], mode=task["mode"])
    async with client:
        listed = await client.list_tools()
        result = await client.call_tool(task["call"]["name"], task["call"]["arguments"])
        seen = {
            "revision": client.protocol_version,
            "tools": [{"name": tool.name} for tool in listed.tools],
            "result": result.model_dump(mode="json", by_alias=True),
        }
    print(json.dumps(seen))


asyncio.run(main())
