// The official MCP client, connected over stdio to our server or to the reference server.
import { createRequire } from 'node:module';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { Client } from '@modelcontextprotocol/client';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';

export const OURS = [fileURLToPath(new URL('../../dist/cli/main.js', import.meta.url)), 'mcp'];
export const REFERENCE = [
  createRequire(import.meta.url).resolve('@modelcontextprotocol/server-filesystem/dist/index.js'),
];

/** `roots` is a list of directories, read each time the server asks. The caller closes the result. */
export async function connect(args, { roots, cwd, env, clientOptions } = {}) {
  const capabilities = roots ? { roots: { listChanged: true } } : {};
  const client = new Client({ name: 'test', version: '1' }, { capabilities, ...clientOptions });
  if (roots) {
    client.setRequestHandler('roots/list', () => ({
      roots: roots.map((dir) => ({ uri: pathToFileURL(dir).href })),
    }));
  }
  const transport = new StdioClientTransport({
    command: process.execPath,
    args,
    cwd,
    env: { ...process.env, ...env },
    stderr: 'pipe',
    maxBufferSize: 2 ** 28,
  });
  let warnings = '';
  transport.stderr.on('data', (chunk) => {
    warnings += chunk;
  });
  await client.connect(transport);
  const { tools } = await client.listTools();
  const call = (name, input) => client.callTool({ name, arguments: input });
  async function textOf(name, input, isError) {
    const result = await call(name, input);
    const [{ text }] = result.content;
    if (Boolean(result.isError) !== isError) throw new Error(`${name} gave: ${text}`);
    return text;
  }
  return {
    client,
    tools,
    call,
    /** The text of a call that must succeed. */
    ok: (name, input) => textOf(name, input, false),
    /** The text of a call that must fail. */
    fails: (name, input) => textOf(name, input, true),
    warnings: () => warnings,
    close: () => client.close(),
  };
}
