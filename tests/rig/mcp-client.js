// Drives `sitrep mcp` with the official TypeScript client. Each line of stdin is a request, {id, method, params}, and
// gets a line of stdout, {id, result} or {id, error}. NODE_PATH says where the SDK is.
import { createRequire } from "node:module";
import { createInterface } from "node:readline";

const load = createRequire(import.meta.url);
const { Client } = load("@modelcontextprotocol/sdk/client/index.js");
const { StdioClientTransport } = load("@modelcontextprotocol/sdk/client/stdio.js");
const Ajv = load("ajv/dist/2020");

const CALL_TIMEOUT_MS = 180_000;

const client = new Client({ name: "sitrep-tests", version: "1" });
await client.connect(new StdioClientTransport({ command: "sitrep", args: ["mcp"], env: process.env }));
const { tools } = await client.listTools();
// Strict mode throws at a keyword or a format that is not standard.
const ajv = new Ajv({ strict: true, allowUnionTypes: true });
for (const { name, inputSchema } of tools) ajv.addSchema(inputSchema, name);

/**
 * @param {string} method
 * @param {{name: string, arguments: object}} params
 * @returns {Promise<object>}
 */
async function perform(method, params) {
  if (method === "tools/list") return { tools };
  if (!ajv.validate(params.name, params.arguments)) throw new Error(`its schema refuses this: ${ajv.errorsText()}`);
  return client.callTool(params, undefined, { timeout: CALL_TIMEOUT_MS });
}

for await (const line of createInterface({ input: process.stdin })) {
  const { id, method, params } = JSON.parse(line);
  perform(method, params).then(
    (result) => console.log(JSON.stringify({ id, result })),
    (error) => console.log(JSON.stringify({ id, error: String(error) })),
  );
}
await client.close();
