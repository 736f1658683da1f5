// What dawg does with Node: shifting the ports of real servers, and running naming rules.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import net from "node:net";
import { test } from "node:test";

import { eventually, project, worktree } from "../support/dawg.js";

const LIMIT = { timeout: 180_000 };

/** Each form of `listen` and `connect`, with none of dawg's variables but `NODE_OPTIONS`. */
const PROBE = `
const http = require("node:http"), net = require("node:net"), { once } = require("node:events");
(async () => {
  const base = Number(process.argv[2]), seen = [];
  const options = Object.freeze({ port: base, host: "127.0.0.1" });
  for (const args of [[base, "127.0.0.1"], [String(base), "127.0.0.1"], [options]]) {
    const server = http.createServer((_, reply) => reply.setHeader("connection", "close").end()).listen(...args);
    await once(server, "listening");
    seen.push(server.address().port);
    for (const socket of [net.connect(...args), new net.Socket().connect(...args)]) {
      await once(socket, "connect");
      seen.push(socket.remotePort);
      socket.destroy();
    }
    await fetch("http://127.0.0.1:" + base);
    await once(server.close(), "close");
  }
  const other = net.connect(Number(process.argv[3]), "127.0.0.1");
  await once(other, "connect");
  console.log(JSON.stringify({ shifted: [...new Set(seen)], other: other.remotePort }));
  process.exit();
})();`;

/** A port that this test holds, as the main checkout's server would.
 * @param {import("node:test").TestContext} context */
async function heldPort(context) {
  const server = net.createServer((socket) => socket.destroy()).listen(0, "127.0.0.1");
  await once(server, "listening");
  context.after(() => server.close());
  return /** @type {net.AddressInfo} */ (server.address()).port;
}

test("two worktrees of a Vite app with one configured port both serve pages", LIMIT, async (context) => {
  const port = await heldPort(context);
  const { agent, write } = project(context, {
    "vite.config.mjs": `export default { server: { host: "127.0.0.1", port: ${port}, strictPort: true } };`,
    ".dawg/config.json": { startCommand: "vite", ports: { discovered: [port] } },
  });
  const urls = new Map();
  for (const id of ["oak", "elm"]) {
    const call = await agent();
    await worktree(call, id);
    write(`.dawg/worktrees/${id}/index.html`, `<h1>${id}</h1>`);
    const url = `http://127.0.0.1:${(await call("start_worktree", { id })).ports[0]}/`;
    await eventually(async () => assert.ok((await call("get_logs", { id })).logs.join().includes(url)));
    urls.set(id, url);
  }
  for (const [id, url] of urls) {
    assert.match(await (await fetch(url)).text(), new RegExp(`/@vite/client.*<h1>${id}</h1>`, "s"));
  }
  await (await agent())("stop_worktree", { id: "oak" });
  await assert.rejects(fetch(urls.get("oak")));
  assert.ok((await fetch(urls.get("elm"))).ok);
});

test("the hook shifts each form of a known port, and no other port", LIMIT, async (context) => {
  const [port, other] = [await heldPort(context), await heldPort(context)];
  const startCommand = `env -u __WM_PORT_OFFSET__ -u __WM_KNOWN_PORTS__ node probe.cjs ${port} ${other}`;
  const files = { "probe.cjs": PROBE, ".dawg/config.json": { startCommand, ports: { discovered: [port] } } };
  const call = await project(context, files).agent();
  await worktree(call, "oak");
  const { ports } = await call("start_worktree", { id: "oak" });
  const logs = [JSON.stringify({ shifted: ports, other })];
  await eventually(async () => assert.deepEqual(await call("get_logs", { id: "oak" }), { logs }));
});

test("rules name a branch and a commit, and a broken one is passed over with a warning", LIMIT, async (context) => {
  const { agent, write, git, cwd, env } = project(context, { ".dawg/config.json": { allowAgentCommits: true } });
  write(".dawg/issues/local/LOCAL-1/task.json", { id: "LOCAL-1", title: "`$(Dig)` '" });
  write(".dawg/scripts/branch-name.mjs", "export default () => 'general';");
  write(
    ".dawg/scripts/branch-name.local.mjs",
    "export default (it) => { console.log('noise'); return ` ${it.type}/${it.issueId}-${it.name.length} `; };",
  );
  execFileSync("dawg", ["task", "local", "1"], { cwd, env, input: "create", stdio: "pipe" });

  const call = await agent();
  for (const [rule, expected] of [
    ["(it) => `[${it.issueId}] ${it.message}`", "[LOCAL-1] Grow"],
    ["() => { throw new Error('broken'); }", "Grow"],
    ["() => ' '", "Grow"],
  ]) {
    write(".dawg/scripts/commit-message.mjs", `export default ${rule};`);
    write(".dawg/worktrees/LOCAL-1/leaf", rule);
    const { success, warning } = await call("commit", { id: "LOCAL-1", message: "Grow" });
    assert.deepEqual([success, Boolean(warning)], [true, expected === "Grow"]);
    assert.equal(git("log", "-1", "--format=%s", "local/LOCAL-1-10"), expected);
  }
});
