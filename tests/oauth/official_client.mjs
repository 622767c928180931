// MCP's TypeScript client: node official_client.mjs TOOLS_FOLDER MCP_URL CALLBACK
// It talks to the test as official_client.py does.
import { once } from "node:events";
import { createRequire } from "node:module";
import { createInterface } from "node:readline";

const [folder, url, redirectUrl] = process.argv.slice(2);
const { Client, StreamableHTTPClientTransport, UnauthorizedError } = createRequire(`${folder}/`)(
  "@modelcontextprotocol/client",
);

const kept = {};
const authProvider = {
  redirectUrl,
  clientMetadata: { client_name: "TypeScript", redirect_uris: [redirectUrl] },
  redirectToAuthorization: (address) => console.log(address.href),
};
for (const name of ["clientInformation", "codeVerifier", "discoveryState", "tokens"]) {
  authProvider[name] = () => kept[name];
  authProvider[`save${name[0].toUpperCase()}${name.slice(1)}`] = (value) => void (kept[name] = value);
}
const transport = () => new StreamableHTTPClientTransport(new URL(url), { authProvider });
const client = new Client({ name: "test", version: "1" });

const first = transport();
await client.connect(first).catch((error) => {
  if (!(error instanceof UnauthorizedError)) throw error;
});
const lines = createInterface({ input: process.stdin });
const [answer] = await once(lines, "line");
lines.close();
await first.finishAuth(new URL(answer).searchParams);

await client.connect(transport());
const before = kept.tokens.refresh_token;
kept.tokens.access_token = "expired";
const result = await client.callTool({ name: "query", arguments: { sql: "SELECT 6 * 7" } });
console.log(JSON.stringify({ before, tokens: kept.tokens, text: result.content[0].text }));
await client.close();
