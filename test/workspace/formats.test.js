// What format 1 stored must open in every later release, so these fixtures are never rewritten.
import fs from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { hasGit } from '../support/platform.js';
import { failureOf, plant, scratch } from '../support/scratch.js';
import { git, repository } from './repository.js';
import { coded, setUp, sha256 } from './set-up.js';

const REPORT = 'rootguard://delivered/5bc1aa97e1eb97d87099-1r751tsa4/report.json';
const CHECKPOINT = 'rootguard://suspended/checkpoint-839575512b699ca5a830';

function openFixture() {
  const dir = join(scratch(), 'agent');
  fs.cpSync(new URL('../fixtures/format-1', import.meta.url), dir, { recursive: true });
  return setUp({ dir });
}

test('a delivery of format 1 is read by its ref', async () => {
  const { workspaces } = openFixture();
  expect(String(await workspaces.read(REPORT))).toBe('{"total":145}');
  expect(await workspaces.get('delivered')).toMatchObject({
    owner: 'alice',
    delivery: { artifacts: [{ ref: REPORT }], inputs: { 'order.json': { version: '12' } } },
  });
});

test.each([
  ['directory', 2],
  ['checkpoint', 1],
])('a run of format 1 is resumed from its %s', async (from, step) => {
  const { dir, resume } = openFixture();
  if (from === 'checkpoint') fs.rmSync(join(dir, 'runs/suspended'), { recursive: true });
  const ws = await resume(CHECKPOINT);
  expect(ws.progress).toEqual({ step });
  await ws.root.write('work/project/debug.log', '');
  expect(await ws.changes('project')).toMatchObject({
    files: [{ path: 'a.txt', status: 'modified' }],
    diff: expect.stringContaining('-two\n+three\n'),
  });
  expect((await ws.deliver()).artifacts).toMatchObject([{ name: 'draft.md' }]);
});

test.skipIf(!hasGit)(
  'a run of format 1 applies its changes, and commits once it is merged',
  async () => {
    const { dir, workspaces } = openFixture();
    const from = repository({ '.gitignore': '*.log\n', 'a.txt': 'two\n' });
    // The fixture names a source on the machine that made it, and the record has the manifest's hash.
    const path = 'runs/suspended/manifest.json';
    const read = (name) => fs.readFileSync(join(dir, name), 'utf8');
    const manifest = read(path).replace('"/tmp/format-1/project"', JSON.stringify(from));
    const record = read('store/suspended/run.json').replace(sha256(read(path)), sha256(manifest));
    plant(dir, {
      [path]: manifest,
      'store/suspended/run.json': record,
      'runs/suspended/work/project/a.log': '',
    });
    expect(await workspaces.apply('suspended', 'project')).toMatchObject({
      files: [{ path: 'a.txt', status: 'modified' }],
      ignored: ['a.log'],
    });
    const commit = () => workspaces.commit('suspended', 'project', { branch: 'b' });
    expect(await failureOf(commit)).toMatchObject(coded('invalid_state'));
    await workspaces.merge('suspended', 'project');
    expect(git(from, 'show', `${(await commit()).commit}:a.txt`)).toBe('three\n');
  },
);

test.each([
  'store/suspended/run.json',
  'runs/suspended/state.json',
  'runs/suspended/manifest.json',
])('a later format in %s is refused', async (path) => {
  const { dir, resume } = openFixture();
  plant(dir, {
    [path]: fs.readFileSync(join(dir, path), 'utf8').replace(/"format": ?1/, '"format":3'),
  });
  expect(await failureOf(() => resume('suspended'))).toMatchObject(coded('unsupported_format'));
});
