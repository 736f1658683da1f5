"""Signs in with the Python SDK and calls a tool. It prints the URL for a browser, then the result."""

import asyncio
import json
import sys

from mcp import Client
from mcp.client.oauth import BrowserAuth


async def show(url: str) -> None:
    print(url, flush=True)


async def main() -> None:
    task = json.loads(sys.argv[1])
    auth = BrowserAuth("Python", open_url=show)
    async with Client(task["url"], auth=auth, mode=task["mode"]) as client:
        result = await client.call_tool(task["call"]["name"], task["call"]["arguments"])
    print(result.model_dump_json(by_alias=True))


asyncio.run(main())
