// Each real client reaches three other servers through one weft.

import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";

import { CLIENTS } from "../support/clients.js";
import { FIXTURE, prepare, textOf } from "../support/servers.js";

const LIMIT = { timeout: 120_000 };
const LIST_ATTEMPTS = 200;
const WEFT = { ...FIXTURE, command: "weft", args: ["mcp-server"] };
/** A read of each upstream. */
const READS = ["files__read_text_file", "grove__grove_git_status", "far__echo"];

/**
 * Starts the HTTP upstream and weft, and waits until all three upstreams are listed.
 * @param {import("node:test").TestContext} context
 * @param {import("../support/clients.js").Kind} kind @param {string[]} flags
 */
async function connect(context, kind, flags) {
  const place = prepare(context, WEFT, flags);
  const url = await prepare(context, FIXTURE).listen();
  const folder = path.join(fs.realpathSync(place.launch.env.HOME), "files");
  fs.mkdirSync(folder);
  fs.writeFileSync(path.join(folder, "old.txt"), "oak");
  const mcpServers = {
    files: { command: "mcp-server-filesystem", args: [folder], trustHints: true },
    grove: { command: "grove-mcp-serve", trustHints: true },
    far: { url, tiers: { echo: "read" } },
  };
  const config = path.join(place.launch.env.HOME, ".clawft/config.json");
  fs.mkdirSync(path.dirname(config));
  fs.writeFileSync(config, JSON.stringify({ tools: { mcpServers } }));

  const client = await kind.connect(place);
  /** @param {string} name @param {Record<string, unknown>} input */
  const call = (name, input) => client.callTool({ name, arguments: input });
  // On a loaded machine, a server may be too slow for the first list.
  for (let attempt = 0; attempt < LIST_ATTEMPTS; attempt++) {
    const names = (await client.listTools()).tools.map(({ name }) => name);
    if (READS.every((name) => names.includes(name))) return { place, folder, names, call };
    await new Promise((resume) => setTimeout(resume, 250));
  }
  assert.fail("an upstream is missing from the list");
}

/** @param {Awaited<ReturnType<typeof connect>>} weft */
async function checkReads({ folder, call }) {
  const file = await call("files__read_text_file", { path: path.join(folder, "old.txt") });
  assert.equal(textOf(file), "oak");
  assert.deepEqual(file.structuredContent, { content: "oak" });
  assert.match(textOf(await call("grove__grove_git_status", {})), /"branch":\s*"trunk"/);
  assert.equal(textOf(await call("far__echo", { text: "héllo 🌳" })), "héllo 🌳");
}

for (const kind of CLIENTS) {
  test(`${kind.name}: three servers, and one log`, LIMIT, async (context) => {
    const weft = await connect(context, kind, []);
    await checkReads(weft);
    const file = path.join(weft.folder, "new.txt");
    await weft.call("files__write_file", { path: file, content: "elm" });
    assert.equal(fs.readFileSync(file, "utf8"), "elm");

    const succeeded = (await weft.place.audit()).filter(({ outcome }) => outcome === "ok");
    const tools = succeeded.map(({ tool }) => tool);
    assert.deepEqual(tools.sort(), [...READS, "files__write_file"].sort());
  });

  test(`${kind.name}: --read-only hides and refuses a write`, LIMIT, async (context) => {
    const weft = await connect(context, kind, ["--read-only"]);
    await checkReads(weft);
    assert.deepEqual(weft.names.filter((name) => /write|edit|move/.test(name)), []);
    const input = { path: path.join(weft.folder, "new.txt"), content: "elm", confirm: true };
    for (const name of ["files__write_file", "builtin__files__write_file"]) {
      await assert.rejects(weft.call(name, input), { code: -32602, message: /turned off/ });
    }
    assert.deepEqual(fs.readdirSync(weft.folder), ["old.txt"]);
  });
}
