// grove's dev tools on workspaces that the real pnpm and npm have installed.

import assert from "node:assert/strict";
import { execFileSync, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { test } from "node:test";

/** @typedef {"pnpm" | "npm"} Manager */

/**
 * `app` sorts before the library that its build needs. Nothing comes from a registry.
 * @param {Manager} manager
 * @returns {Record<string, string | object>}
 */
function files(manager) {
  const globs = ["apps/*", "libs/**", "!libs/old"];
  const isPnpm = manager === "pnpm";
  return {
    ...(isPnpm && { "pnpm-workspace.yaml": { packages: globs } }),
    "package.json": { name: "root", private: true, ...(!isPnpm && { workspaces: globs }) },
    "apps/app/package.json": {
      name: "app",
      version: "1.0.0",
      dependencies: { "@grove/ui": isPnpm ? "workspace:*" : "*" },
      scripts: { build: "node build.js", test: "node test.js", dev: "node idle.js" },
    },
    "apps/app/build.js": "console.log(require('@grove/ui'), process.env.npm_config_user_agent)",
    "apps/app/test.js": "console.error('expected an oak'); process.exit(1)",
    "apps/app/idle.js": "console.log('READY'); setTimeout(() => {}, 120_000)",
    "libs/deep/ui/package.json": {
      name: "@grove/ui",
      version: "1.0.0",
      scripts: { build: "cp source.js index.js", test: "exit 1", "test:run": "exit 0" },
    },
    "libs/deep/ui/source.js": "module.exports = 'button'",
    "libs/old/package.json": { name: "old", version: "1.0.0", scripts: { build: "exit 1" } },
  };
}

/** @param {Manager} manager @param {import("node:test").TestContext} context */
function install(manager, context) {
  const home = fs.realpathSync(fs.mkdtempSync(path.join(os.tmpdir(), "grove-")));
  context.after(() => fs.rmSync(home, { recursive: true }));
  const cwd = path.join(home, "work tree");
  for (const [name, content] of Object.entries(files(manager))) {
    const file = path.join(cwd, name);
    fs.mkdirSync(path.dirname(file), { recursive: true });
    fs.writeFileSync(file, typeof content === "string" ? content : JSON.stringify(content));
  }
  const env = { PATH: process.env.PATH, HOME: home, npm_config_update_notifier: "false" };
  execFileSync("git", ["init", "--quiet"], { cwd, env });
  execFileSync(manager, ["install", "--offline"], { cwd, env });
  return { cwd, env };
}

for (const manager of /** @type {Manager[]} */ (["pnpm", "npm"])) {
  test(`a real ${manager} workspace`, { timeout: 300_000 }, async (context) => {
    const place = install(manager, context);
    /** @param {string} tool @param {object} [input] @param {string[]} [flags] */
    const call = (tool, input = {}, flags = []) => {
      const words = [...flags, "call", `grove_${tool}`, JSON.stringify(input)];
      const done = spawnSync("grove-mcp-serve", words, { ...place, encoding: "utf8" });
      return JSON.parse(done.stdout || assert.fail(done.stderr));
    };
    /** @param {string} name */
    const confirmed = (name) => ({ package: name, confirm: true });

    const listed = call("packages_list");
    const query = manager === "pnpm" ? ["ls", "-r", "--json"] : ["query", ".workspace"];
    /** @param {{name: string, path: string}[]} packages */
    const members = (packages) => packages.map(({ name }) => name).filter((n) => n !== "root").sort();
    const theirs = JSON.parse(execFileSync(manager, query, { ...place, encoding: "utf8" }));
    assert.equal(listed.package_manager, manager);
    assert.deepEqual(members(listed.packages), ["@grove/ui", "app"]);
    assert.deepEqual(members(listed.packages), members(theirs));

    assert.equal(call("build", confirmed("app")).success, false, "its library is not built yet");
    const [, , tests, builds] = call("ci", { confirm: true }).steps;
    assert.deepEqual(tests.failed_packages, ["app"]);
    assert.equal(builds.passed, true, builds.output);
    assert.match(call("build", confirmed("app")).output, new RegExp(`button ${manager}/`));
    assert.equal(call("test_run", confirmed("@grove/ui")).passed, true);
    assert.match(call("test_run", confirmed("app")).output, /expected an oak/);

    const app = path.join(place.cwd, "apps/app");
    assert.equal(call("dev_status").running, false);
    const server = spawn(manager, ["run", "--silent", "dev"], { ...place, cwd: app, detached: true });
    try {
      await once(server.stdout, "data");
      assert.deepEqual(call("dev_status").servers, [{ pid: server.pid, program: manager, path: app }]);
    } finally {
      process.kill(-(server.pid ?? assert.fail("it did not start")), "SIGKILL");
    }

    // The pipe ends only once the script, which ignores SIGTERM, is gone.
    execFileSync("mkfifo", ["alive"], { cwd: app });
    const alive = fs.openSync(path.join(app, "alive"), fs.constants.O_RDONLY | fs.constants.O_NONBLOCK);
    const stubborn = `process.on('SIGTERM', () => {}); require('fs').openSync('alive', 'w'); require('./idle.js')`;
    fs.writeFileSync(path.join(app, "test.js"), stubborn);
    const stopped = call("test_run", confirmed("app"), ["--script-timeout=8"]);
    assert.equal(stopped.code, "script_timed_out");
    assert.match(JSON.stringify(stopped), /READY/);
    await ended(alive);
  });
}

/** Waits until a non-blocking pipe has no writer. @param {number} pipe */
async function ended(pipe) {
  for (let attempt = 0; attempt < 300; attempt += 1) {
    try {
      fs.readSync(pipe, Buffer.alloc(1));
      return fs.closeSync(pipe);
    } catch {
      await new Promise((resolve) => setTimeout(resolve, 100));
    }
  }
  assert.fail("the script outlived its timeout");
}
