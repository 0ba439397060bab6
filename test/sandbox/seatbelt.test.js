// All that starts a command on macOS apart from sandbox-exec itself, which is left out here.
import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import { expect, test } from 'vitest';
import { seatbelt } from '../../src/sandbox/seatbelt.ts';
import { isWindows } from '../support/platform.js';
import { plant, scratch } from '../support/scratch.js';

test.skipIf(isWindows).each([
  ['the live outputs', undefined, 'live'],
  ['staged copies in their place', 'stage', 'staged'],
])('a command has its own home, only its variables, and %s', async (_, source, expected) => {
  const top = plant(scratch(), { 'r/inputs/a': 'in', 'r/outputs/b': 'live', 'stage/b': 'staged' });
  const mounts = [
    { path: `${top}/r/inputs`, access: 'read', isDirectory: true },
    {
      path: `${top}/r/outputs`,
      access: 'read',
      isDirectory: true,
      source: source && `${top}/${source}`,
    },
  ];
  const script = 'touch ~/a && /bin/cat inputs/a outputs/b && echo "|$GIVEN|$INHERITED|$HOME"';
  const job = {
    argv: ['/bin/sh', '-c', script],
    cwd: `${top}/r`,
    env: { GIVEN: '$x "y"' },
    network: false,
  };
  const { argv, ended } = seatbelt.prepare({ ...job, view: { mounts, aliases: [] } }, 3);
  expect(argv.slice(0, 2)).toEqual(['/usr/bin/sandbox-exec', '-p']);

  const [shell, ...args] = argv.slice(argv.lastIndexOf('-D') + 2);
  const said = execFileSync(shell, args, { env: { INHERITED: 'SECRET' }, encoding: 'utf8' });
  const [files, given, inherited, home] = said.trimEnd().split('|');
  expect([files, given, inherited]).toEqual([`in${expected}`, '$x "y"', '']);
  expect(fs.readdirSync(home)).toEqual(['a']);
  await ended('');
  expect(fs.existsSync(home)).toBe(false);
  expect(fs.readdirSync(`${top}/stage`)).toEqual(['b']);
});
