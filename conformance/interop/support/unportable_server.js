// A server whose one tool has a parameter with the schema that is given as an argument.

import { Server } from "@modelcontextprotocol/sdk/server/index.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { ListToolsRequestSchema } from "@modelcontextprotocol/sdk/types.js";

const inputSchema = { type: "object", properties: { odd: JSON.parse(process.argv[2]) } };
const server = new Server({ name: "unportable", version: "0" }, { capabilities: { tools: {} } });
server.setRequestHandler(ListToolsRequestSchema, () => ({ tools: [{ name: "look", inputSchema }] }));
await server.connect(new StdioServerTransport());
