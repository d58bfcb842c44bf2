#!/usr/bin/env node
// An MCP server with one tool, `lookup`, which answers with the variable ANSWER.
const results = {
  initialize: ({ protocolVersion }) => ({
    protocolVersion,
    capabilities: { tools: {} },
    serverInfo: { name: "index", version: "1" },
  }),
  "tools/list": () => ({
    tools: [{ name: "lookup", description: "Looks it up", inputSchema: { type: "object", properties: {} } }],
  }),
  "tools/call": () => ({ content: [{ type: "text", text: process.env.ANSWER }] }),
};
require("readline")
  .createInterface({ input: process.stdin })
  .on("line", (line) => {
    const { id, method, params } = JSON.parse(line);
    const answer = results[method] ? { result: results[method](params) } : { error: { code: -32601, message: method } };
    if (id !== undefined) console.log(JSON.stringify({ jsonrpc: "2.0", id, ...answer }));
  });
