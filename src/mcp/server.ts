// The tools of tools/, spoken as MCP.
import { type CallToolResult, type Tool as ListedTool, Server } from '@modelcontextprotocol/server';
import type { RootOptions } from '../guard/rules.js';
import { load } from '../native/addon.js';
import { nearest } from '../options.js';
import { FILE_TOOLS } from '../tools/catalogue.js';
import type { Session } from '../tools/session.js';
import type { Media, Tool } from '../tools/tool.js';
import { ClientRoots } from './client-roots.js';

function listed({ execute, ...tool }: Tool): ListedTool {
  const content =
    tool.name === 'read_media_file'
      ? { type: 'array', items: { type: 'object' } }
      : { type: 'string' };
  const outputSchema = { type: 'object', properties: { content }, required: ['content'] };
  return { ...tool, inputSchema: { ...tool.inputSchema }, outputSchema } as ListedTool;
}

function resultOf(output: string | Media): CallToolResult {
  return typeof output === 'string'
    ? { content: [{ type: 'text', text: output }], structuredContent: { content: output } }
    : { content: [output], structuredContent: { content: [output] } };
}

function instructionsFor({ deny, readOnly, writable }: RootOptions): string {
  if (writable?.length === 0) return 'These directories can be read but not changed.';
  return [
    'list_allowed_directories names the directories that can be used.',
    writable && `Only these can be changed: ${writable.join(', ')}.`,
    readOnly && `These are read-only: ${readOnly.join(', ')}.`,
    deny && 'Some entries are hidden, and cannot be read or created.',
  ]
    .filter(Boolean)
    .join(' ');
}

/** `era` is "modern" from protocol revision 2026-07-28 on, in which a server cannot send requests. */
export function createServer(
  session: Session,
  rules: RootOptions,
  era: string,
  asksForRoots: boolean,
): Server {
  const tools = new Map(FILE_TOOLS.map((make) => make(session)).map((tool) => [tool.name, tool]));
  const { version } = load<{ version: string }>('rootguard/package.json');
  const info = { name: 'rootguard', version };
  const server = new Server(info, {
    capabilities: { tools: {} },
    instructions: instructionsFor(rules),
  });
  server.setRequestHandler('tools/list', () => ({ tools: [...tools.values()].map(listed) }));

  const roots = asksForRoots && new ClientRoots(server, session, rules);

  server.setRequestHandler('tools/call', async ({ params }, { mcpReq }) => {
    try {
      const requestForRoots = roots && era === 'modern' && roots.takeFrom(mcpReq);
      if (requestForRoots) return requestForRoots;
      const tool = tools.get(params.name);
      if (!tool) {
        const meant = nearest(params.name, [...tools.keys()]);
        throw new Error(`There is no such tool. Did you mean ${meant}?`);
      }
      if (roots && era !== 'modern') await roots.ask();
      return resultOf(await tool.execute(params.arguments, { abortSignal: mcpReq.signal }));
    } catch (error) {
      return { content: [{ type: 'text', text: (error as Error).message }], isError: true };
    }
  });
  return server;
}
