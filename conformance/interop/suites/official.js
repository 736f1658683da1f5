// The official conformance suite against the fixture. No failure is expected or excused.

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { promisify } from "node:util";

import { FIXTURE, prepare } from "../support/servers.js";

const PACKAGE = path.join(import.meta.dirname, "../node_modules/@modelcontextprotocol/conformance");
const LIMIT = { timeout: 300_000 };

/** Scenarios that the suite runs but does not score yet. We hold the fixture to them too. */
const PENDING = {
  "2025-11-25": ["json-schema-2020-12"],
  "2026-07-28": ["json-schema-2020-12", "http-header-validation", "http-custom-header-server-validation"],
};

/** The scenarios that the suite requires of a server. @param {string} revision */
function required(revision) {
  const text = fs.readFileSync(path.join(PACKAGE, "requirements", `${revision}.yaml`), "utf8");
  const section = text.slice(text.search(/^server:/m), text.search(/^client:/m));
  return Array.from(section.matchAll(/^\s*- (\S+)/gm), ([, name]) => name);
}

/** The statuses of each scenario's checks. @param {string} folder */
function results(folder) {
  const entries = fs.readdirSync(folder).map((name) => {
    /** @type {{status: string}[]} */
    const checks = JSON.parse(fs.readFileSync(path.join(folder, name, "checks.json"), "utf8"));
    return [name.replace(/^server-|-\d{4}-\d\d-\d\dT.*$/g, ""), checks.map(({ status }) => status)];
  });
  return /** @type {Record<string, string[] | undefined>} */ (Object.fromEntries(entries));
}

for (const [revision, count] of /** @type {const} */ ([["2025-11-25", 30], ["2026-07-28", 37]])) {
  test(`all ${count} required scenarios of ${revision}, and the pending ones`, LIMIT, async (context) => {
    const { launch, listen } = prepare(context, FIXTURE);
    const output = path.join(launch.env.HOME, "results");
    const words = ["server", "--url", (await listen()).href, "--requirements", revision, "-o", output];
    await promisify(execFile)("conformance", words, { ...LIMIT, cwd: launch.cwd, env: launch.env });

    const [scenarios, statuses] = [required(revision), results(output)];
    assert.equal(scenarios.length, count);
    for (const scenario of [...scenarios, ...PENDING[revision]]) {
      const checks = statuses[scenario] ?? [];
      const isClean = !checks.includes("FAILURE") && !checks.includes("WARNING");
      assert.ok(isClean && checks.includes("SUCCESS"), `${scenario}: ${checks}`);
    }
  });
}
