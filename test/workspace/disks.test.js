import { randomBytes } from 'node:crypto';
import fs from 'node:fs';
import { join } from 'node:path';
import { localStore } from 'rootguard/local-store';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { canMount, mountBind, mountTmpfs } from '../support/mounts.js';
import { failureOf, plant, scratch, snapshot } from '../support/scratch.js';
import { coded, inDays, leftIn, setUp } from './set-up.js';

describe.skipIf(!canMount)('on real mounts', () => {
  test('the root, the temporary directory and the store may be three file systems', async () => {
    const [dir, temporary, store] = [1, 2, 3].map(() => mountTmpfs());
    const { workspaces, create } = setUp({ dir, store: localStore({ dir: store }) });
    vi.stubEnv('TMPDIR', temporary);
    onTestFinished(() => vi.unstubAllEnvs());
    const ws = await create({ outputs: { 'a.txt': {} } });
    await ws.root.write('outputs/a.txt', 'A');
    const { artifacts } = await ws.deliver();
    await ws.close();
    expect([
      String(await workspaces.read(artifacts[0].ref)),
      leftIn(dir),
      leftIn(temporary),
    ]).toEqual(['A', [], []]);
  });

  test.each(['store', 'runs'])(
    'a full disk at %s/ keeps the outputs, and delivery can be tried again',
    async (full) => {
      const dir = plant(scratch(), { [full]: {} });
      mountTmpfs('2m', join(dir, full));
      const { workspaces, create } = setUp({ dir });
      const report = randomBytes(600_000);
      const ws = await create(
        { outputs: { '*': {} } },
        { 'outputs/a': 'a', 'outputs/report': report },
      );
      const filler = join(dir, full, 'filler');
      for (const room of [0, 100_000]) {
        await failureOf(() => fs.writeFileSync(filler, Buffer.alloc(2 ** 21)));
        fs.truncateSync(filler, fs.statSync(filler).size - room);
        const error = await failureOf(() => ws.deliver());
        expect(error).toMatchObject(
          coded('store_unavailable', { directory: ws.path, cause: { code: 'ENOSPC' } }),
        );
        expect(leftIn(join(dir, 'store', ws.id))).toEqual(['run.json']);
      }
      fs.rmSync(filler);
      expect((await workspaces.read((await ws.deliver()).artifacts[1].ref)).equals(report)).toBe(
        true,
      );
    },
  );

  test('a mount is reported and never entered', async () => {
    const outside = plant(scratch(), { 'keep.txt': 'keep' });
    const { workspaces, create } = setUp();
    for (const id of ['reaped', 'removed']) {
      const ws = await create({ id }, { 'work/deps': { link: outside }, 'work/data': {} });
      mountBind(outside, join(ws.path, 'work/data'));
      expect((await ws.checkpoint()).omitted).toEqual(['work/data']);
      await ws.close();
    }
    const reported = expect.stringMatching(/work\/data.*mount/);
    expect(await failureOf(() => workspaces.remove('removed'))).toMatchObject({
      message: reported,
    });
    expect(await workspaces.reap(inDays(2))).toMatchObject(
      Array(2).fill({ action: 'failed', reason: reported }),
    );
    for (const id of ['reaped', 'removed'])
      expect(fs.readdirSync(join(workspaces.dir, 'runs', id, 'work'))).toEqual(['data']);
    expect(snapshot(outside)).toEqual({ 'keep.txt': 'keep' });
  });
});
