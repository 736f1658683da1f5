"""Our client and relay, between the Python SDK's client and servers that are not ours."""

import asyncio
import socket
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

from mcp import Client, StdioServerParameters

WEATHER = ["python", str(Path("support/weather_server.py").resolve())]
PATIENCE = 120
REGION = " Île-de-France"


def relay(folder: Path, flags: list[str]) -> Client:
    arguments = ["--audit-log", str(folder / "audit.jsonl"), *flags]
    return Client(StdioServerParameters(command="grove-fixture", args=arguments))


def starting(command: list[str]) -> list[str]:
    return [f"--relay-command={word}" for word in command]


async def check_weather(folder: Path, flags: list[str]) -> None:
    reports: list[tuple[float, float | None, str | None]] = []

    async def note(progress: float, total: float | None, message: str | None) -> None:
        reports.append((progress, total, message))

    async with relay(folder, flags) as client:
        result = await client.call_tool("forecast", {"region": REGION}, progress_callback=note)
    assert result.structured_content == {"region": REGION, "sky": "clear"}, (flags, result)
    assert reports == [(1, 2, "Looking up")], (flags, reports)


async def check_files(folder: Path) -> None:
    files = folder / "files"
    files.mkdir()
    flags = starting(["mcp-server-filesystem", str(files)])
    note = files / "note.txt"
    direct = StdioServerParameters(command="mcp-server-filesystem", args=[str(files)])
    async with Client(direct) as far, relay(folder, [*flags, "--rule=write=allow"]) as near:
        theirs, ours = (await far.list_tools()).tools, (await near.list_tools()).tools
        for their, our in zip(theirs, ours, strict=True):
            for field in ("name", "title", "description", "input_schema", "output_schema"):
                assert getattr(their, field) == getattr(our, field), (their.name, field)
            assert their.annotations and our.annotations
            hints = their.annotations.model_dump(exclude_none=True)
            assert hints.items() <= our.annotations.model_dump().items(), their.name
        await near.call_tool("write_file", {"path": str(note), "content": "Plant an oak."})
        assert note.read_text() == "Plant an oak."

    async with relay(folder, [*flags, "--read-only"]) as near:
        assert "write_file" not in [tool.name for tool in (await near.list_tools()).tools]
        read = await near.call_tool("read_text_file", {"path": str(note)})
        assert read.structured_content == {"content": "Plant an oak."}, read


def main(folder: Path) -> None:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
        server = subprocess.Popen([*WEATHER, str(listener.fileno())], pass_fds=[listener.fileno()])
    try:
        for far_end in (starting(WEATHER), [f"--relay={url}"]):
            for era in ([], ["--relay-legacy"]):
                asyncio.run(asyncio.wait_for(check_weather(folder, far_end + era), PATIENCE))
    finally:
        server.kill()
        server.wait()
    asyncio.run(asyncio.wait_for(check_files(folder), PATIENCE))


with TemporaryDirectory() as scratch:
    main(Path(scratch).resolve())
