"""Uses the example service with the Python SDK. Its one argument, and its output, are JSON."""

import asyncio
import json
import sys

from mcp import Client, StdioServerParameters
from mcp.types import ElicitRequestParams, ElicitResult, TextContent, TextResourceContents

MAX_PAGES = 100


async def pages_of_resources(client: Client) -> list[list[str]]:
    pages, cursor = [], None
    for _ in range(MAX_PAGES):
        page = await client.list_resources(cursor=cursor)
        pages.append([str(resource.uri) for resource in page.resources])
        if (cursor := page.next_cursor) is None:
            return pages
    raise AssertionError("The list does not end")


async def main() -> None:
    task = json.loads(sys.argv[1])
    questions: list[str] = []

    async def answer(context: object, params: ElicitRequestParams) -> ElicitResult:
        questions.append(params.message)
        return ElicitResult(action="accept", content={"resolution": "New roller"})

    server = StdioServerParameters(**task["launch"])
    async with Client(server, mode=task["mode"], elicitation_callback=answer) as client:
        pages = await pages_of_resources(client)
        prompt = (await client.get_prompt("draft_reply", {"id": "7"})).messages[0].content
        advice = await client.call_tool("handbook__search", {"problem": "No toner"})
        await client.call_tool("close_ticket", {"id": 7})
        ticket = (await client.read_resource("desk://tickets/7")).contents[0]
        assert isinstance(prompt, TextContent) and isinstance(ticket, TextResourceContents)
        seen = {
            "revision": client.protocol_version,
            "resources": len({uri for page in pages for uri in page}),
            "largestPage": max(map(len, pages)),
            "prompt": prompt.text,
            "advice": advice.structured_content,
            "questions": questions,
            "ticket": json.loads(ticket.text),
        }
    print(json.dumps(seen))


asyncio.run(main())
