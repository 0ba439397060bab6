import { spawn } from 'node:child_process';
import fs from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { quoted, relay } from '../../src/cli/terminal.ts';
import { finished, hasSandbox } from '../sandbox/running.js';
import { isWindows } from '../support/platform.js';
import { plant } from '../support/scratch.js';
import { BIN, shellIn } from './shell.js';

const NASTY = '\x1b]0;title\x07\x9b2J\u202e';
const STEERING = /[^\P{Cc}\n]|\u202e/u;

test.skipIf(isWindows)('names, diffs and errors of a run reach the terminal as text', async () => {
  const { rootguard, json, workspaces, cwd } = shellIn({ repo: {} });
  const inputs = { repo: { from: join(cwd, 'repo'), editable: true } };
  const ws = await workspaces.create({ id: 'r', owner: `${NASTY}\nr2  delivered`, inputs });
  plant(ws.root.path, { [`work/repo/${NASTY}`]: NASTY });
  await ws.fail(new Error(NASTY));
  await ws.close();
  for (const args of [
    ['ls'],
    ['show', 'r'],
    ['show', 'r', '--json'],
    ['apply', 'r', '-n'],
    [NASTY],
  ]) {
    const { stdout, stderr } = await rootguard(...args);
    expect(stdout + stderr).toContain('\\u001b]0;title\\u0007\\u009b2J\\u202e');
    expect(stdout + stderr).not.toMatch(STEERING);
    expect(stdout).not.toMatch(/^r2/m);
  }
  expect((await json('ls')).result[0].error).toBe(NASTY);
});

test('colours pass and nothing else does, wherever the chunks are cut', async () => {
  const bytes = Buffer.from(`\x1b[1;31m日記\x1b[m\r\x1b[K\x1b[2A${NASTY}\x1b`);
  for (let cut = 0; cut <= bytes.length; cut++) {
    let shown = '';
    await relay([bytes.subarray(0, cut), bytes.subarray(cut)], {
      write: (text) => {
        shown += text;
      },
    });
    expect(shown).toBe(
      '\x1b[1;31m日記\x1b[m\r\x1b[K\\u001b[2A\\u001b]0;title\\u0007\\u009b2J\\u202e\\u001b\x1b[0m\n',
    );
  }
});

describe.skipIf(!hasSandbox || !fs.existsSync('/usr/bin/script'))('on a real terminal', () => {
  function onTerminal(...options) {
    const { cwd, env } = shellIn(
      { 'job.json': '{"inputs":{"a":{"data":"x"}}}' },
      { TERM: 'xterm' },
    );
    const script =
      'for fd in 0 1 2; do test -t $fd && echo terminal; done; printf "\\033]0;title\\007"';
    const words = [process.execPath, BIN, 'run', 'job.json', ...options, '--', 'sh', '-c', script];
    return finished(
      spawn('script', ['-qec', words.map(quoted).join(' '), '/dev/null'], { cwd, env }),
    );
  }

  test('there is progress, and the command is kept from the terminal', async () => {
    const { code, stdout } = await onTerminal();
    expect(code).toBe(0);
    expect(stdout).toContain('Pinning a');
    expect(stdout).toContain('\\u001b]0;title');
    expect(stdout).not.toContain('terminal');
  });

  test('--interactive hands it over', async () => {
    expect((await onTerminal('-i')).stdout).toContain(
      `${'terminal\r\n'.repeat(3)}\x1b]0;title\x07`,
    );
  });
});
