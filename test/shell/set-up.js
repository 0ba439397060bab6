import { spawnSync } from 'node:child_process';
import { describe } from 'vitest';
import { BACKENDS, useBackend } from '../sandbox/running.js';

/** Declares the same tests for each back end that works here. */
export function onEachBackend(title, declare) {
  for (const backend of BACKENDS) {
    describe(`${title} (${backend})`, () => {
      useBackend(backend);
      declare(backend);
    });
  }
}

export const hasProgram = (name) => spawnSync('sh', ['-c', `command -v ${name}`]).status === 0;

/** A command line that runs `code` in Node. */
export const node = (code) => `node -e '${code.replaceAll("'", "'\\''")}'`;

/** A server that answers `text` on a free port, which it prints. */
export const serving = (text) =>
  node(`const server = require('http').createServer((_, reply) => reply.end('${text}'));
    server.listen(0, '127.0.0.1', () => console.log(server.address().port))`);
