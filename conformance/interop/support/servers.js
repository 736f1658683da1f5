// The servers that real clients are run against, and how to start one.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import readline from "node:readline";

/**
 * @typedef {object} Server
 * @property {string} command
 * @property {string[]} [args]
 * @property {boolean} network Whether it has `--http`.
 * @property {{name: string, arguments: Record<string, unknown>}} call A read that needs no account.
 * @property {RegExp} expected What the text of its result holds.
 */

/** @type {Server} */
export const FIXTURE = {
  command: "grove-fixture",
  network: true,
  call: { name: "echo", arguments: { text: "héllo 🌳" } },
  expected: /^héllo 🌳$/u,
};

/** @type {Server[]} */
export const SERVERS = [
  FIXTURE,
  {
    command: "grove-mcp-serve",
    network: true,
    call: { name: "grove_git_status", arguments: {} },
    expected: /"branch":\s*"trunk"/,
  },
  {
    command: "weft",
    args: ["mcp-server"],
    network: true,
    call: { name: "read_file", arguments: { path: ".git/HEAD" } },
    expected: /refs\/heads\/trunk/,
  },
  {
    command: "dawg",
    args: ["mcp"],
    network: true,
    call: { name: "list_worktrees", arguments: {} },
    expected: /"worktrees":\s*\[\]/,
  },
];

/**
 * How to start a server in an empty git repository, with an empty home.
 * @param {import("node:test").TestContext} context
 * @param {Pick<Server, "command" | "args">} server @param {string[]} [flags]
 */
export function prepare(context, server, flags = []) {
  const home = fs.mkdtempSync(path.join(os.tmpdir(), "grove-"));
  const [cwd, log] = [path.join(home, "work"), path.join(home, "audit.jsonl")];
  const env = { PATH: process.env.PATH ?? "", HOME: home };
  execFileSync("git", ["init", "--quiet", "--initial-branch=trunk", cwd], { env });
  const args = [...(server.args ?? []), "--audit-log", log, ...flags];
  const launch = { command: server.command, args, cwd, env };

  /** @type {(() => Promise<unknown>)[]} */
  const running = [];
  /** Stops what was started, the latest first. */
  const stop = async () => {
    for (const close of running.splice(0).reverse()) await close();
  };
  context.after(() => stop().finally(() => fs.rmSync(home, { recursive: true })));

  /** Starts it on a free loopback port, and gives the URL of `/mcp`. */
  const listen = async () => {
    const child = spawn(launch.command, [...args, "--http", "127.0.0.1:0"], { cwd, env });
    const exit = once(child, "exit");
    running.push(async () => {
      child.kill("SIGTERM");
      assert.deepEqual(await exit, [0, null]);
    });
    for await (const line of readline.createInterface(child.stderr)) {
      const url = /^Listening on (\S+)/.exec(line)?.[1];
      if (url) return new URL(url);
    }
    assert.fail(`${server.command} did not start`);
  };

  /** Stops everything, and reads the log. @returns {Promise<Record<string, unknown>[]>} */
  const audit = async () => {
    await stop();
    return fs.readFileSync(log, "utf8").trim().split("\n").map((line) => JSON.parse(line));
  };
  return { launch, running, listen, audit };
}

/** @typedef {ReturnType<typeof prepare>} Place */

/** The text of a tool's result. @param {unknown} result */
export function textOf(result) {
  return /** @type {{content: {text: string}[]}} */ (result).content[0].text;
}
