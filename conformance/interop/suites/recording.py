"""Records the Python SDK's client with two servers that are not ours, and replays elsewhere."""

import asyncio
import shutil
import subprocess
from collections.abc import Awaitable, Callable
from pathlib import Path
from tempfile import TemporaryDirectory

from mcp import Client, StdioServerParameters

NOTES = ["python", str(Path("support/notes_server.py").resolve())]
FILESYSTEM = ["mcp-server-filesystem"]
WRITTEN = "Plant an oak."

Conversation = Callable[[Client, Path], Awaitable[None]]


async def keep_notes(client: Client, _folder: Path) -> None:
    added = await client.call_tool("add_note", {"text": WRITTEN})
    read = await client.call_tool("read_note", {"note": added.structured_content["id"]})
    assert read.structured_content == {"result": WRITTEN}, read
    await client.call_tool("read_note", {"note": "old.txt"})


async def keep_files(client: Client, folder: Path) -> None:
    path = str(folder / "new.txt")
    await client.call_tool("write_file", {"path": path, "content": WRITTEN})
    read = await client.call_tool("read_text_file", {"path": path})
    assert read.structured_content == {"content": WRITTEN}, read
    await client.call_tool("read_text_file", {"path": str(folder / "old.txt")})
    await client.call_tool("get_file_info", {"path": path})
    await client.call_tool("directory_tree", {"path": str(folder)})
    await client.call_tool("list_allowed_directories")


async def record(server: list[str], talk: Conversation, mode: str, options: list[str]) -> str:
    """Gives the transcript. The folder in which it was made is gone by then."""
    with TemporaryDirectory() as scratch:
        folder, out = Path(scratch, "data"), Path(scratch, "case.transcript")
        (folder / "empty").mkdir(parents=True)
        (folder / "old.txt").write_text("Here from the start.\n")
        args = ["record", f"--out={out}", f"--folder={folder}", *options, "--", *server]
        recorder = StdioServerParameters(command="grove-conformance", args=[*args, str(folder)])
        async with asyncio.timeout(120), Client(recorder, mode=mode) as client:
            await client.list_tools()
            await talk(client, folder)
        return out.read_text()


def replay(transcript: str, server: list[str], status: int, phrase: str) -> None:
    with TemporaryDirectory() as elsewhere:
        Path(elsewhere, "case.transcript").write_text(transcript)
        command = ["grove-conformance", "replay", "case.transcript", "--", *server, "{{work}}"]
        done = subprocess.run(command, cwd=elsewhere, capture_output=True, text=True, check=False)
    report = done.stdout + done.stderr
    assert done.returncode == status and phrase in report, f"{transcript}\n{report}"


def check(server: list[str], talk: Conversation, mode: str, options: list[str], runs: int) -> None:
    transcript = asyncio.run(record(server, talk, mode, options))
    replay(transcript, server, 0, f"{runs} passed, 0 failed")
    # The text shows last in the reply to the read.
    replay("Fell an oak.".join(transcript.rsplit(WRITTEN, 1)), server, 1, "Fell an oak.")
    print(f"ok: {talk.__name__}, with the client in {mode} mode")


assert shutil.which("grove-conformance"), "run this with `cargo xtask interop recording`"
check(NOTES, keep_notes, "auto", ["--revision=legacy,modern"], runs=2)
check(NOTES, keep_notes, "legacy", [], runs=1)
check(FILESYSTEM, keep_files, "auto", [], runs=1)
