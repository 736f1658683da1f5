// The benchmark's echo tool on the official TypeScript SDK.

import { McpServer } from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";
import * as z from "zod";

const echo = { description: "Return the text.", inputSchema: z.object({ text: z.string() }) };

serveStdio(() => {
  const server = new McpServer({ name: "typescript-sdk", version: "0" });
  server.registerTool("echo", echo, ({ text }) => ({ content: [{ type: "text", text }] }));
  return server;
});
