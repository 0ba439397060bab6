import { spawnSync } from 'node:child_process';
import fs from 'node:fs';
import { join } from 'node:path';
import { describe } from 'vitest';
import { shellIn } from '../cli/shell.js';
import { BACKENDS, hasSandbox, useBackend } from '../sandbox/running.js';
import { git } from '../workspace/repository.js';

/** Declares the same tests for each back end that works here. */
export function onEachBackend(title, declare) {
  for (const backend of BACKENDS) {
    describe.skipIf(!hasSandbox)(`${title} (${backend})`, () => {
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

/** The end of a command line of rootguard's that runs `script`. */
export const sh = (script) => ['--', 'sh', '-c', script];

/** A small repository, and the program as it is typed there. */
export function project() {
  const shell = shellIn({ '.gitignore': 'dist\n', 'a.txt': 'old\n', 'private/key': 'SECRET' });
  git(shell.cwd, 'init');
  git(shell.cwd, 'config', 'user.name', 'test');
  git(shell.cwd, 'config', 'user.email', 'test@example.com');
  git(shell.cwd, 'add', '.gitignore', 'a.txt');
  git(shell.cwd, 'commit', '-m', 'first');
  return { ...shell, read: (path) => fs.readFileSync(join(shell.cwd, path), 'utf8') };
}
