// The official TypeScript clients, each on every transport that it has.

import assert from "node:assert/strict";

import * as v2 from "@modelcontextprotocol/client";
import { StdioClientTransport as StdioV2 } from "@modelcontextprotocol/client/stdio";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { SSEClientTransport } from "@modelcontextprotocol/sdk/client/sse.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { WebSocketClientTransport } from "@modelcontextprotocol/sdk/client/websocket.js";
import { ElicitRequestSchema } from "@modelcontextprotocol/sdk/types.js";

/** @typedef {import("./servers.js").Place} Place */
/** @typedef {(question: string) => {action: "accept" | "decline" | "cancel", content?: Record<string, string>}} User */
/**
 * @typedef {object} Connected
 * @property {() => Promise<{tools: {name: string}[]}>} listTools
 * @property {(call: {name: string, arguments: Record<string, unknown>}) => Promise<Record<string, unknown>>} callTool
 */
/**
 * With no `user`, the client does not declare elicitation.
 * @typedef {{name: string, network: boolean, connect: (place: Place, user?: User) => Promise<Connected>}} Kind
 */

export const LEGACY = "2025-11-25";
export const MODERN = "2026-07-28";
const IDENTITY = { name: "interop", version: "0" };

/** @type {Record<string, (url: URL) => import("@modelcontextprotocol/sdk/shared/transport.js").Transport>} */
const V1_TRANSPORTS = {
  HTTP: (url) => new StreamableHTTPClientTransport(url),
  SSE: (url) => new SSEClientTransport(new URL("/sse", url)),
  WebSocket: (url) => new WebSocketClientTransport(new URL(`ws://${url.host}/mcp`)),
};

/** @type {Kind[]} */
export const CLIENTS = [
  ...["stdio", ...Object.keys(V1_TRANSPORTS)].map((transport) => ({
    name: `SDK 1.x over ${transport}`,
    network: transport !== "stdio",
    /** @type {Kind["connect"]} */
    connect: (place, user) => connectV1(place, transport, user),
  })),
  ...[LEGACY, MODERN].flatMap((revision) =>
    [false, true].map((network) => ({
      name: `client 2.x on ${revision} over ${network ? "HTTP" : "stdio"}`,
      network,
      /** @type {Kind["connect"]} */
      connect: async (place, user) => {
        const transport = network
          ? new v2.StreamableHTTPClientTransport(await place.listen())
          : new StdioV2(place.launch);
        return connectV2(place, transport, revision, user);
      },
    })),
  ),
];

/** @param {Place} place @param {string} transport @param {User} [user] */
async function connectV1(place, transport, user) {
  const client = new Client(IDENTITY, { capabilities: user ? { elicitation: {} } : {} });
  if (user) client.setRequestHandler(ElicitRequestSchema, ({ params }) => user(params.message));
  await client.connect(
    transport === "stdio"
      ? new StdioClientTransport(place.launch)
      : V1_TRANSPORTS[transport](await place.listen()),
  );
  place.running.push(() => client.close());
  return client;
}

/** @param {Place} place @param {v2.Transport} transport @param {string} revision @param {User} [user] */
export async function connectV2(place, transport, revision, user) {
  const client = new v2.Client(IDENTITY, {
    capabilities: user ? { elicitation: {} } : {},
    versionNegotiation: { mode: revision === MODERN ? { pin: MODERN } : "legacy" },
  });
  if (user) client.setRequestHandler("elicitation/create", ({ params }) => user(params.message));
  await client.connect(transport);
  place.running.push(() => client.close());
  assert.equal(client.getNegotiatedProtocolVersion(), revision);
  return client;
}
