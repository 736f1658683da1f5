"""The real wrangler writes D1, KV and R2 data locally, and grove's tools read the same values."""

import hashlib
import json
import os
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

DATABASE_ID = "11111111-2222-4333-8444-555555555555"
NAMESPACE_ID = "0123456789abcdef0123456789abcdef"

# With these, wrangler contacts nobody. The banner brings the update check.
OFFLINE = {
    "CLOUDFLARE_CF_FETCH_ENABLED": "false",
    "WRANGLER_HIDE_BANNER": "true",
    "WRANGLER_SEND_ERROR_REPORTS": "false",
    "WRANGLER_SEND_METRICS": "false",
    "WRANGLER_WRITE_LOGS": "false",
}

# The database is kept under its preview id, which gw.toml does not know.
WRANGLER_JSONC = {
    "name": "interop",
    "d1_databases": [
        {
            "binding": "DB",
            "database_name": "grove-engine-db",
            "database_id": DATABASE_ID,
            "preview_database_id": "preview",
        }
    ],
    "kv_namespaces": [{"binding": "CACHE_KV", "id": NAMESPACE_ID}],
}

GW_TOML = f"""
databases.lattice = {{ name = "grove-engine-db", id = "{DATABASE_ID}" }}
kv_namespaces.cache = {{ name = "cache", id = "{NAMESPACE_ID}" }}
r2_buckets = [{{ name = "grove-media" }}]
"""

TENANTS = """
CREATE TABLE tenants (id TEXT PRIMARY KEY, subdomain TEXT, display_name TEXT, storage_used REAL);
INSERT INTO tenants VALUES ('t1', 'oak', 'Chêne 🌳', 1.5), ('t10', 'oakley', NULL, -7);
"""

POSTS = [{"slug": "roots", "title": "Wurzeln ü"}]
ENTRIES: list[dict[str, Any]] = [
    {"key": "grove:garden:list:t1", "value": json.dumps(POSTS), "metadata": {"v": 1}},
    {"key": "grove:garden:list:t10", "value": "[]", "expiration_ttl": 3600},
    {"key": "grove:garden:t1:roots", "value": "Deep."},
    {"key": "grove:garden:t10:roots", "value": "Shallow."},
    {"key": "ü/a b?%", "value": "Odd 🌰"},
]


class Project:
    """A folder in which both programs run, with a home of its own and no credentials."""

    def __init__(self, home: Path) -> None:
        self.folder = home / "project"
        self.env = {"PATH": os.environ["PATH"], "HOME": str(home), **OFFLINE}
        self.write("wrangler.jsonc", "// A comment.\n" + json.dumps(WRANGLER_JSONC))
        self.write("../.grove/gw.toml", GW_TOML)

    def write(self, name: str, text: str) -> str:
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_text(text, encoding="utf-8")
        return name

    def wrangler(self, *args: str) -> str:
        return self.run("wrangler", *args, "--local")

    def grove(self, tool: str, **arguments: object) -> dict[str, Any]:
        output = self.run("grove-mcp-serve", "--local", "call", tool, json.dumps(arguments))
        return dict(json.loads(output))

    def run(self, *command: str) -> str:
        done = subprocess.run(
            command,
            cwd=self.folder,
            env=self.env,
            capture_output=True,
            text=True,
            timeout=120,
            check=False,
        )
        assert done.returncode == 0, done
        return done.stdout


def check_d1(project: Project) -> None:
    query = "SELECT * FROM tenants ORDER BY id"
    output = project.wrangler("d1", "execute", "DB", "--json", "--command", TENANTS + query)
    theirs = json.loads(output)[-1]["results"]
    ours = project.grove("grove_db_query", sql=query)["results"]
    assert len(theirs) == 2 and ours == theirs, (ours, theirs)
    assert project.grove("grove_db_tables")["tables"] == ["tenants"]

    # The server asks hosted D1 in the same way, so workerd has to allow this function.
    script = (
        "CREATE TABLE sizes (a, b AS (a + 1), c AS (a * 2) STORED);"
        "SELECT name FROM pragma_table_xinfo('sizes') WHERE hidden <> 1"
    )
    output = project.wrangler("d1", "execute", "DB", "--json", "--command", script)
    theirs = [column["name"] for column in json.loads(output)[-1]["results"]]
    ours = [it["name"] for it in project.grove("grove_db_schema", table="sizes")["columns"]]
    assert ours == theirs == ["a", "b", "c"], (ours, theirs)


def check_kv(project: Project) -> None:
    def kv(*args: str) -> str:
        return project.wrangler("kv", *args, "--binding=CACHE_KV")

    kv("bulk", "put", project.write("entries.json", json.dumps(ENTRIES)))
    theirs, ours = json.loads(kv("key", "list")), project.grove("grove_cache_list")["keys"]
    assert len(theirs) == len(ENTRIES) and ours == theirs, (ours, theirs)
    assert project.grove("grove_kv_get", key="grove:garden:list:t1")["value"] == POSTS
    assert project.grove("grove_kv_get", key="ü/a b?%")["value"] == "Odd 🌰"

    purged = project.grove("grove_cache_purge", tenant="oak", confirm=True)["purged"]
    assert purged == ["grove:garden:list:t1", "grove:garden:t1:roots"], purged
    left = json.loads(kv("key", "list"))
    assert left == [key for key in theirs if key["name"] not in purged], left
    assert kv("key", "get", "grove:garden:t10:roots") == "Shallow."


def check_r2(project: Project) -> None:
    text = "Bark and léaves.\n"
    source = ["--file", project.write("upload.txt", text), "--content-type=text/plain"]
    for key in ["oak/a b.txt", "pine/c.txt"]:
        project.wrangler("r2", "object", "put", f"grove-media/{key}", *source)
    [found] = project.grove("grove_r2_list", prefix="oak/")["objects"]
    assert found.pop("last_modified").endswith("Z"), found
    assert found == {
        "key": "oak/a b.txt",
        "size": len(text.encode()),
        "etag": hashlib.md5(text.encode()).hexdigest(),
        "http_metadata": {"contentType": "text/plain"},
    }, found


def check_health(project: Project) -> None:
    services = project.grove("grove_health")["services"]
    assert [service["status"] for service in services] == ["ok"] * 3, services


def main() -> None:
    with TemporaryDirectory() as home:
        project = Project(Path(home))
        for check in [check_d1, check_kv, check_r2, check_health]:
            check(project)
            print(f"  {check.__name__} passed")


if __name__ == "__main__":
    main()
