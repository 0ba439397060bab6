// One connection, on this process's standard input and output.
import { finished } from 'node:stream/promises';
import { serveStdio } from '@modelcontextprotocol/server/stdio';
import type { RootOptions } from '../guard/rules.js';
import { printable, shorten } from '../tools/output.js';
import type { Session } from '../tools/session.js';
import { warn } from './allowed.js';
import { createServer } from './server.js';
import { LineTransport } from './transport.js';

const GRACE_MS = 5000;

/** Serves until the input ends. Calls that are still under way then get a moment to answer. */
export async function serve(session: Session, rules: RootOptions): Promise<void> {
  const { stdin, stdout } = process;
  const transport = new LineTransport(stdin, stdout);
  const asksForRoots = session.directories.paths.length === 0;
  const connection = serveStdio(({ era }) => createServer(session, rules, era, asksForRoots), {
    transport,
    onerror: (error) => warn(printable(shorten(error.message, 500))),
  });
  const served = session.directories.paths.map(printable).join(', ') || "the client's roots";
  const hint = stdin.isTTY ? '. An MCP client should start this command; Ctrl-C ends it' : '';
  warn(`serving ${served} over stdio${hint}`);
  await finished(stdin, { writable: false }).catch(() => {});
  setTimeout(() => connection.close(), GRACE_MS).unref();
}
