import nodeFs from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { isLinux, isWindows } from '../support/platform.js';
import { failureOf, plant, refused, scratch, setUp, snapshot } from '../support/scratch.js';
import { withFewDescriptors } from './shapes.js';

// The walk is slower at this depth, so it is left to CI.
const BACKENDS = process.env.ROOTGUARD_TESTS === 'all' ? ['openat2', 'walk'] : ['openat2'];
const recursive = { recursive: true };

test.skipIf(isWindows).each(BACKENDS)(
  'a tree 5,000 deep is made, listed, copied and removed on %s',
  (backend) => {
    const dir = scratch(isLinux ? '/dev/shm' : undefined);
    const body = `const bottom = 'd/'.repeat(5000);
    fs.mkdirSync('tree/' + bottom, { recursive: true });
    fs.writeFileSync('tree/' + bottom + 'file', 'deep');
    await fs.promises.cp('tree', 'copy', { recursive: true });
    const found = [fs.readdirSync('copy', { recursive: true }).length, fs.readFileSync('copy/' + bottom + 'file', 'utf8')];
    fs.rmSync('tree', { recursive: true });
    await fs.promises.rm('copy', { recursive: true });
    return found;`;
    expect(withFewDescriptors(dir, body, { ROOTGUARD_BACKEND: backend })).toEqual([5001, 'deep']);
    expect(nodeFs.readdirSync(dir)).toEqual([]);
  },
);

test('a tree that is both wide and deep is listed and copied as Node does it', async () => {
  const trunk = 'd/'.repeat(22);
  const tree = Object.fromEntries(
    Array.from({ length: 600 }, (_, i) => [
      `from/${i % 2 ? trunk : ''}${i % 3}/${i % 5}/${i % 300}/f`,
      `${i}`,
    ]),
  );
  const { fs, dir } = setUp(tree);
  expect(fs.readdirSync('from', recursive).sort()).toEqual(
    nodeFs.readdirSync(join(dir, 'from'), recursive).sort(),
  );
  await fs.promises.cp('from', 'to', recursive);
  expect(snapshot(join(dir, 'to'))).toEqual(snapshot(join(dir, 'from')));
});

test('a recursive listing enters links that stay inside, but none that leads out or round', () => {
  const { fs } = setUp({
    'd/f': '',
    in: { link: 'd' },
    out: { link: '../outside' },
    'd/up': { link: '..' },
  });
  expect(fs.readdirSync('.', recursive).sort()).toEqual([
    'd',
    'd/f',
    'd/up',
    'in',
    'in/f',
    'in/up',
    'out',
  ]);
});

test('rm removes links and never what they lead to, and never the root', async () => {
  const { fs, dir, outside } = setUp({
    'keep/f': '',
    't/out': { link: '../../outside' },
    't/in': { link: '../keep' },
    l: { link: 'keep' },
  });
  expect(await failureOf(() => fs.rmSync(dir, recursive))).toMatchObject(refused('outside'));
  expect(() => fs.rmSync('.', recursive)).toThrow(/EINVAL/);
  expect(() => fs.rmSync('l/', recursive)).toThrow(/ENOTDIR/);
  for (const path of ['t', 'l']) fs.rmSync(path, recursive);
  expect([snapshot(dir), snapshot(outside)]).toEqual([
    { keep: {}, 'keep/f': '' },
    { 'secret.txt': 'SECRET' },
  ]);
});

test('cp never writes through a link in the destination, nor copies from outside', async () => {
  const { fs, dir, outside } = setUp({
    'from/f': 'new',
    'from/d/secret.txt': 'new',
    'to/f': { link: '../../outside/secret.txt' },
  });
  fs.cpSync('from', 'to', recursive);
  expect(snapshot(join(dir, 'to'))).toEqual(snapshot(join(dir, 'from')));
  plant(dir, { 'trap/d': { link: '../../outside' } });
  expect(await failureOf(() => fs.cpSync('from', 'trap', recursive))).toMatchObject({
    code: 'ERR_FS_CP_DIR_TO_NON_DIR',
  });
  for (const dereference of [true, false]) {
    expect(
      await failureOf(() =>
        fs.cpSync('trap', `copy-${dereference}`, { recursive: true, dereference }),
      ),
    ).toMatchObject(refused('outside'));
  }
  expect(snapshot(outside)).toEqual({ 'secret.txt': 'SECRET' });
});

test.skipIf(isWindows)(
  'cp keeps modes, and its filter is not asked about what lies in a dropped directory',
  async () => {
    const { fs, dir } = setUp({ 'from/bin/run': '', 'from/skip/a': '' });
    nodeFs.chmodSync(join(dir, 'from/bin/run'), 0o751);
    nodeFs.chmodSync(join(dir, 'from/bin'), 0o550);
    const asked = [];
    await fs.promises.cp('from', 'to', {
      recursive: true,
      filter: async (source) => asked.push(source) && !source.endsWith('skip'),
    });
    expect(asked.sort()).toEqual(['from', 'from/bin', 'from/bin/run', 'from/skip']);
    expect(['to/bin', 'to/bin/run'].map((path) => fs.statSync(path).mode & 0o777)).toEqual([
      0o550, 0o751,
    ]);
    for (const path of ['from/bin', 'to/bin']) fs.chmodSync(path, 0o700);
  },
);
