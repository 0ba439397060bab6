// One connection, on this process's standard input and output.
import { once } from 'node:events';
import { StdioServerTransport, serveStdio } from '@modelcontextprotocol/server/stdio';
import type { Session } from '../tools/session.js';
import { warn } from './allowed.js';
import { LONGEST_REQUEST, refusingLongRequests } from './long-requests.js';
import { createServer } from './server.js';
import type { Settings } from './settings.js';

const INVALID_REQUEST = -32600;

export async function serve(session: Session, settings: Settings): Promise<void> {
  const requests = refusingLongRequests((id) => {
    const message = `The request is larger than ${LONGEST_REQUEST / 2 ** 20} MiB, and nothing was done.`;
    transport.send({ jsonrpc: '2.0', id, error: { code: INVALID_REQUEST, message } }).catch(warn);
  });
  // Each answer that waits for the client to read adds listeners.
  process.stdout.setMaxListeners(0);
  const transport = new StdioServerTransport(requests, process.stdout, {
    maxBufferSize: 2 * LONGEST_REQUEST,
  });
  serveStdio(({ era }) => createServer(session, settings, era), {
    transport,
    onerror: (error) => warn(error.message),
  });
  process.stdin.pipe(requests);
  const served = session.directories.paths.join(', ') || "the client's roots";
  const hint = process.stdin.isTTY
    ? '. An MCP client should start this command; Ctrl-C ends it'
    : '';
  warn(`serving ${served} over stdio${hint}`);
  // The client has gone if either pipe ends.
  await Promise.race([once(requests, 'end'), once(process.stdout, 'close')]).catch(() => {});
  process.stdin.destroy();
}
