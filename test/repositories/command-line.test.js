import fs from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { shellIn } from '../cli/shell.js';
import { isWindows } from '../support/platform.js';
import { plant } from '../support/scratch.js';
import { setUp } from '../workspace/set-up.js';
import { editing, filesIn, read, repository } from './set-up.js';

/** A stopped run "r" whose copy has these edits, and the program on its directory. */
async function stopped(edits, progress) {
  const shell = shellIn();
  const from = repository({ '.gitignore': 'dist/\n', a: '1\n2\n3\n4\n5\n' });
  const { ws, copy } = await editing(from, { id: 'r' }, {}, setUp({ dir: shell.dir }));
  plant(copy, edits);
  if (progress) await ws.saveProgress(progress);
  await ws.close();
  return { ...shell, from, copy };
}

describe.skipIf(isWindows)('on the command line', () => {
  test('a run is reviewed, merged and committed', async () => {
    const { rootguard, json, from, copy } = await stopped({
      a: 'agent\n2\n3\n4\n5\n',
      '.envrc': 'x',
      'dist/b': '',
    });
    const shown = (await rootguard('show', 'r')).stdout;
    expect(shown).toMatch(
      /added +\.envrc +sensitive\n +modified +a\n +ignored +dist\n +Digest: \w{64}/,
    );
    plant(from, { a: 'person\n2\n3\n4\n5\n' });
    expect((await rootguard('apply', 'r')).code).toBe(6);
    expect(await rootguard('merge', 'r')).toMatchObject({
      code: 6,
      stdout: expect.stringMatching(/conflict +a\n/),
    });
    plant(copy, { a: 'both\n' });
    const stale = /Digest: (\w+)/.exec(shown)[1];
    expect((await rootguard('commit', 'r', '-b', 'fix', '--if-digest', stale)).code).toBe(6);
    expect((await rootguard('commit', 'r')).code).toBe(2);
    const { result } = await json('commit', 'r', '-b', 'fix', '-m', 'Fix');
    expect([result.skipped, filesIn(from, 'fix').a]).toEqual([['.envrc'], 'both\n']);
    expect((await rootguard('apply', 'r', '--sensitive')).stdout).toMatch(/ignored +dist\n/);
    expect(read(from, '.envrc')).toBe('x');
  });

  test('a run that has not passed its verifier needs --force', async () => {
    const { rootguard, from } = await stopped(
      { b: '' },
      { commandLine: { command: ['true'], verify: 'false' } },
    );
    for (const command of [
      ['apply', 'r'],
      ['commit', 'r', '-b', 'fix'],
    ])
      expect(await rootguard(...command)).toMatchObject({
        code: 4,
        stderr: expect.stringContaining('--force'),
      });
    expect(fs.existsSync(join(from, 'b'))).toBe(false);
    expect((await rootguard('apply', 'r', '--force')).code).toBe(0);
    expect(fs.existsSync(join(from, 'b'))).toBe(true);
  });
});
