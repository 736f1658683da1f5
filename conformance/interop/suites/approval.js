// Under `ask`, a dangerous tool runs only after a real client's yes.

import assert from "node:assert/strict";
import { test } from "node:test";

import { StreamableHTTPClientTransport } from "@modelcontextprotocol/client";

import { CLIENTS, connectV2, MODERN } from "../support/clients.js";
import { FIXTURE, prepare, textOf } from "../support/servers.js";

/** @typedef {import("../support/clients.js").Connected} Connected */

const FLAGS = ["--rule", "dangerous=ask", "--rule", "write=allow"];
const LIMIT = { timeout: 120_000 };
/** The model's own `confirm` must not stand in for the user. */
const WIPE = { name: "wipe", arguments: { confirm: true } };
const RAN = ["started", "ok"];

/** @param {Connected} client */
const store = (client) => client.callTool({ name: "store", arguments: { key: "k", value: "kept" } });

/** @param {Connected} client */
const isKept = async (client) =>
  textOf(await client.callTool({ name: "fetch", arguments: { key: "k" } })) === "kept";

/** What the audit log says of `wipe`, apart from questions. @param {import("../support/servers.js").Place} place */
async function audited(place) {
  const records = (await place.audit()).filter((it) => it.tool === "wipe" && it.outcome !== "asked");
  return records.map(({ outcome, code }) => (code ? `${outcome}: ${code}` : outcome));
}

for (const kind of CLIENTS) {
  for (const action of /** @type {const} */ (["accept", "decline", "cancel"])) {
    test(`${kind.name}: ${action}`, LIMIT, async (context) => {
      const place = prepare(context, FIXTURE, FLAGS);
      /** @type {string[]} */
      const questions = [];
      const client = await kind.connect(place, (question) => {
        questions.push(question);
        return { action };
      });
      await store(client);
      const isYes = action === "accept";
      assert.equal(!(await client.callTool(WIPE)).isError, isYes);
      assert.equal(questions.length, 1);
      assert.match(questions[0], /Forget every stored value/);
      assert.equal(await isKept(client), !isYes);
      assert.deepEqual(await audited(place), isYes ? RAN : ["refused: approval_declined"]);
    });
  }

  test(`${kind.name}: no elicitation`, LIMIT, async (context) => {
    const place = prepare(context, FIXTURE, FLAGS);
    const client = await kind.connect(place);
    await store(client);
    assert.match(textOf(await client.callTool(WIPE)), /approval_unavailable/);
    assert.ok(await isKept(client));
    assert.deepEqual(await audited(place), ["refused: approval_unavailable"]);
  });
}

/**
 * A client that says yes, and whose answers carry `rewrite` of the state that the server gave.
 * @param {import("../support/servers.js").Place} place @param {(state: string) => string} rewrite
 */
async function rewriting(place, rewrite) {
  const transport = new StreamableHTTPClientTransport(await place.listen(), {
    fetch: (url, init) => {
      const message = JSON.parse(String(init?.body));
      if (message.params?.requestState) message.params.requestState = rewrite(message.params.requestState);
      return fetch(url, { ...init, body: JSON.stringify(message) });
    },
  });
  return connectV2(place, transport, MODERN, () => ({ action: "accept" }));
}

test("an answer counts once", LIMIT, async (context) => {
  const place = prepare(context, FIXTURE, FLAGS);
  let first = "";
  const client = await rewriting(place, (state) => (first ||= state));
  await client.callTool(WIPE);
  await store(client);
  await assert.rejects(client.callTool(WIPE), { code: -32602 });
  assert.ok(await isKept(client));
  assert.deepEqual(await audited(place), [...RAN, "refused: invalid_request_state"]);
});

test("an altered answer does not count", LIMIT, async (context) => {
  const place = prepare(context, FIXTURE, FLAGS);
  const client = await rewriting(place, (state) => {
    return state.slice(0, 20) + (state[20] === "A" ? "B" : "A") + state.slice(21);
  });
  await store(client);
  await assert.rejects(client.callTool(WIPE), { code: -32602 });
  assert.ok(await isKept(client));
  assert.deepEqual(await audited(place), ["refused: invalid_request_state"]);
});
