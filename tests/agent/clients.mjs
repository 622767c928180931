// node clients.mjs FOLDER URL: query through each official TypeScript client that FOLDER has.
import { createRequire } from "node:module";

const [folder, url] = process.argv.slice(2);
const require = createRequire(`${folder}/`);
const first = {
  ...require("@modelcontextprotocol/sdk/client/index.js"),
  ...require("@modelcontextprotocol/sdk/client/streamableHttp.js"),
};
const second = require("@modelcontextprotocol/client");

async function query({ Client, StreamableHTTPClientTransport }, options) {
  const requestInit = { headers: { Authorization: `Bearer ${process.env.TOKEN}` } };
  const transport = new StreamableHTTPClientTransport(new URL(url), { requestInit });
  const client = new Client({ name: "test", version: "1" }, options);
  const errors = [];
  client.onerror = (error) => errors.push(String(error));
  await client.connect(transport);
  const { tools } = await client.listTools();
  const result = await client.callTool({ name: "query", arguments: { sql: "SELECT 7" } });
  await client.close();
  return [transport.protocolVersion, tools[0].name, result.structuredContent.rows, errors];
}

const results = [
  await query(first),
  await query(second),
  await query(second, { versionNegotiation: { mode: "auto" } }),
];
console.log(JSON.stringify(results));
