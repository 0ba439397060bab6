import { once } from 'node:events';
import fs from 'node:fs';
import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { startRun } from '../sandbox/running.js';
import { isLinux } from '../support/platform.js';
import { failureOf } from '../support/scratch.js';
import { node, onEachBackend } from './set-up.js';

const MB = 2 ** 20;
const hog = (mb) => node(`const held = Buffer.alloc(${mb * MB}, 1); setTimeout(() => held, 50000)`);
const fill = (mb, path) => `head -c ${mb * MB} /dev/zero >${path}`;

test.each([{ memory: 0 }, { memory: '1G' }, { processes: 1.5 }, { dsk: 1 }, 5])(
  'the limits %j are refused, in a manifest and as an option',
  async (limits) => {
    const { ws, workspaces } = await startRun();
    expect((await failureOf(() => workspaces.create({ limits }))).code).toBe('invalid_manifest');
    expect((await failureOf(() => ws.sandbox({ limits }))).code).toBe('invalid_option');
  },
);

test.skipIf(!isLinux)('a ROOTGUARD_CGROUP that cannot enforce limits is refused', async () => {
  const { ws, outside } = await startRun({}, { limits: { memory: 64 * MB } });
  vi.stubEnv('ROOTGUARD_CGROUP', outside);
  const error = await failureOf(() => ws.exec('true')).finally(() => vi.unstubAllEnvs());
  expect(error).toMatchObject({ code: 'invalid_option', key: 'ROOTGUARD_CGROUP' });
});

onEachBackend('limits', () => {
  test.each([
    ['memory', 64 * MB, hog(128)],
    ['processes', 10, 'for i in $(seq 40); do sleep 50 & done; wait'],
    ['disk', 4 * MB, `${fill(16, 'work/big')}; sleep 50`],
  ])('passing %s ends the commands, and both runs still deliver', async (name, most, script) => {
    const manifest = { limits: { [name]: most } };
    const [{ ws }, { ws: other }] = [await startRun({}, manifest), await startRun({}, manifest)];
    const neighbour = other.spawn('sh', ['-c', 'cat >outputs/a']);
    const shell = await ws.sandbox();
    expect(await shell.exec(script)).toMatchObject({ limit: name, exitCode: null });

    const after = await shell.exec('echo ours >outputs/a');
    expect([after.exitCode, after.limit]).toEqual([0, undefined]);
    neighbour.stdin.end('theirs');
    expect(await once(neighbour, 'close')).toEqual([0, null]);
    for (const [run, size] of [
      [ws, 5],
      [other, 6],
    ])
      expect((await run.deliver()).artifacts).toMatchObject([{ name: 'a', size }]);
  });

  test("a manifest's limit bounds the run's sandboxes together", async () => {
    const { ws } = await startRun({}, { limits: { processes: 2 } });
    const start = async () => {
      const child = ws.spawn('cat');
      child.stdin.write('.');
      await once(child.stdout, 'data');
      return child;
    };
    const [first, second] = [await start(), await start()];
    const ended = Promise.all([first, second].map((child) => once(child, 'close')));
    expect((await ws.exec('exec sleep 50')).limit).toBe('processes');
    await ended;
    expect([first.limit, second.limit]).toEqual(['processes', 'processes']);
  });

  test('what was pinned does not count as disk, but the home and files without a name do', async () => {
    const { ws, dir } = await startRun({ pinned: Buffer.alloc(4 * MB, 1) });
    const limitOf = async (script) => (await ws.exec(script, { limits: { disk: 2 * MB } })).limit;
    expect(await limitOf(`${fill(1, 'work/a')}; truncate -s 1G work/sparse`)).toBeUndefined();
    expect(await limitOf(fill(3, 'work/quick'))).toBe('disk');
    expect(await limitOf(`${fill(3, '"$HOME/a"')}; sleep 50`)).toBe('disk');
    expect(await limitOf(`exec 3>work/gone; rm work/gone; ${fill(3, '&3')}; sleep 50`)).toBe(
      'disk',
    );
    expect(fs.statSync(join(dir, 'work/a')).size).toBe(MB);
  });

  test('once the disk limit is passed, commands can clean up but not add', async () => {
    const shell = await (await startRun({}, { limits: { disk: 2 * MB } })).ws.sandbox();
    const limits = [];
    for (const script of [fill(3, '~/a'), 'ls work', fill(1, 'work/b'), 'rm ~/a work/b'])
      limits.push((await shell.exec(script)).limit);
    for (const script of [fill(1, 'work/a'), fill(2, 'work/b')])
      limits.push((await shell.exec(script)).limit);
    expect(limits).toEqual(['disk', undefined, 'disk', undefined, undefined, 'disk']);
  });
});
