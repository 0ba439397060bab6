// What writes and archives promise to a run and its delivery.
import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { openWorkspaces } from 'rootguard';
import { expect, onTestFinished, test } from 'vitest';
import { file, tar, zip } from '../archive/builders.js';
import { canMount, mountTmpfs } from '../support/mounts.js';
import { isWindows } from '../support/platform.js';
import { plant, refused, scratch, snapshot } from '../support/scratch.js';
import { kill, startWriter } from './writers.js';

async function startRun(inputs = {}, dir = scratch()) {
  const workspaces = openWorkspaces({ dir });
  const ws = await workspaces.create({ inputs, outputs: { '**': {} } });
  onTestFinished(() => ws.close());
  return { ws, workspaces, outputs: join(ws.root.path, 'outputs') };
}

test.each([
  ['write', (root, stream) => root.write('outputs/late', stream)],
  ['extraction', (root, stream) => root.extract(stream, 'outputs/late')],
])('a %s that is still streaming when its run stops is never published', async (_, start) => {
  const { ws, outputs } = await startRun();
  async function* overtaken() {
    yield tar([file('a')]);
    await ws.cancel();
  }
  await expect(start(ws.root, overtaken())).rejects.toMatchObject(refused('read_only'));
  expect(snapshot(outputs)).toEqual({});
});

test('what a killed writer left is neither delivered nor listed as skipped', async () => {
  const { ws, outputs } = await startRun();
  await ws.root.write('outputs/d/a', 'old');
  await kill(await startWriter('stall', outputs));
  expect(fs.readdirSync(join(outputs, 'd'))).toHaveLength(2);
  expect(await ws.deliver()).toMatchObject({ artifacts: [{ name: 'd/a' }], skipped: [] });
});

test.skipIf(isWindows).each([tar, zip])(
  'execute bits last from an archive to its delivery',
  async (pack) => {
    const { ws } = await startRun();
    const entries = [file('run.sh', '', 0o755), file('a.txt', '', 0o644), file('s', 's', 0o4755)];
    await ws.root.extract(pack(entries), 'outputs');
    const { artifacts } = await ws.deliver();
    const executable = Object.fromEntries(artifacts.map((one) => [one.name, one.executable]));
    expect(executable).toEqual({ 'run.sh': true, 'a.txt': false, s: true });
    for (const { url } of artifacts) expect(fs.statSync(new URL(url)).mode & 0o6000).toBe(0);
  },
);

test.skipIf(!canMount)(
  'the root, the store and the temporary directory may be three disks',
  async () => {
    const dir = plant(scratch(), { runs: {}, store: {} });
    for (const name of ['runs', 'store']) mountTmpfs('1m', join(dir, name));
    const { ws, workspaces } = await startRun({}, dir);
    await ws.root.write('outputs/a.txt', 'A');
    const { artifacts } = await ws.deliver();
    expect(`${await workspaces.read(artifacts[0].ref)}`).toBe('A');
  },
);

test.skipIf(isWindows)('git apply takes the diff between any two texts', async () => {
  const unit = fc.constantFrom('a\n', 'b\n', 'c\n', 'd\r\n', '\n', 'é');
  const text = fc.string({ unit, maxLength: 40, size: 'max' });
  const pairs = fc.sample(fc.tuple(text, text), { seed: 4, numRuns: 150 });
  const side = (which) => Object.fromEntries(pairs.map((pair, i) => [`file ${i}`, pair[which]]));
  const from = plant(scratch(), side(0));
  const { ws } = await startRun({ repo: { from, editable: true } });
  plant(join(ws.root.path, 'work/repo'), side(1));
  const { diff } = await ws.changes('repo');
  execFileSync('git', ['apply', '--whitespace=nowarn'], { cwd: from, input: diff });
  expect(snapshot(from)).toEqual(side(1));
});
