import fs from 'node:fs';
import { join } from 'node:path';
import { openWorkspaces } from 'rootguard';
import { expect, test } from 'vitest';
import { isWindows } from '../support/platform.js';
import { failureOf, refused } from '../support/scratch.js';
import { coded, leftIn, setUp, sha256 } from './set-up.js';

test.each([
  [{ input: {} }, 'Did you mean "inputs"'],
  [{ inputs: { a: { data: '', freshnes: 'latest' } } }, 'Did you mean "freshness"'],
  [{ inputs: { a: { data: '', freshness: 'new' } } }, 'inputs.a.freshness'],
  [{ inputs: { a: {} } }, 'either "data" or "from"'],
  [{ inputs: { a: { data: '', from: '.' } } }, 'either "data" or "from"'],
  [{ inputs: { a: { data: { id: 1 } } } }, 'JSON.stringify'],
  [{ inputs: { a: { data: '', ignore: 'node_modules' } } }, 'inputs.a.ignore'],
  [{ inputs: { '../a': { data: '' } } }, 'inputs.../a'],
  [{ inputs: { a: { data: '' }, A: { data: '' } } }, 'only in case'],
  [{ inputs: { '.env': { data: '' } }, deny: ['.env'] }, 'denied by the rule'],
  [{ inputs: new Map() }, '"inputs" must be an object'],
  [{ outputs: ['report.md'] }, '{ "report.md": {} }'],
  [{ outputs: { '../state.json': {} } }, 'relative to outputs/'],
  [{ outputs: { '/a': {} } }, 'relative to outputs/'],
  [{ outputs: { 'charts\\a.png': {} } }, 'backslash'],
  [{ outputs: { a: { type: 'json' } } }, 'media type'],
  [{ outputs: { a: { maxBytes: '1MB' } } }, 'outputs.a.maxBytes'],
  [{ writable: ['inputs'] }, 'writable.0'],
  [{ writable: ['work/../inputs'] }, 'holds ".."'],
  [{ deny: '.env' }, '"deny" must be a list'],
  [{ deny: ['!a'] }, 'negation'],
  [{ timeout: '30' }, '"timeout" must be a duration'],
  [{ keep: -1 }, '"keep" must be a duration'],
  [{ retain: '99999999d' }, 'a hundred years'],
  [null, 'must be an object'],
  ...['', '..', '.hidden', 'a/b', 'a\\b', 'NUL', 'com1.txt', 'a.', 'a\n', 'é'.repeat(150), 7].map(
    (id) => [{ id }, '"id" must be'],
  ),
])('%j is refused, and nothing is made', async (manifest, words) => {
  const { dir, workspaces } = setUp();
  const error = await failureOf(() => workspaces.create(manifest));
  expect(error).toMatchObject(
    coded('invalid_manifest', { message: expect.stringContaining(words) }),
  );
  expect(leftIn(dir)).toEqual([]);
});

test('unknown and wrong options are refused', async () => {
  const { dir, workspaces, create } = setUp();
  const ws = await create({});
  for (const call of [
    () => openWorkspaces(),
    () => openWorkspaces({ dir, stor: {} }),
    () => openWorkspaces({ dir, store: {} }),
    () => workspaces.create({}, { onprogress() {} }),
    () => workspaces.list({ status: 'done' }),
    () => workspaces.reap({ dryrun: true }),
    () => workspaces.reap({ now: 5 }),
    () => ws.deliver({ verifi() {} }),
    () => ws.deliver({ verify: true }),
    () => ws.deliver({ currentVersions: { order: '1' } }),
    () => ws.apply('a', { only: 'a' }),
    () => ws.checkpoint({ signal: 1 }),
    () => ws.saveProgress(1n),
  ])
    expect(await failureOf(call), String(call)).toMatchObject(coded('invalid_option'));
});

test('the root is opened from the manifest', async () => {
  const { create } = setUp();
  const ws = await create({
    inputs: { a: { data: 'A', version: 12 } },
    deny: ['*.pem'],
    readOnly: ['*.lock'],
  });
  const { readFileSync, readdirSync, writeFileSync, mkdirSync } = ws.root.fs;
  expect(readdirSync('.')).toEqual(['inputs', 'manifest.json', 'outputs', 'work']);
  expect(JSON.parse(readFileSync('manifest.json')).inputs.a).toMatchObject({
    sha256: sha256('A'),
    size: 1,
    version: '12',
  });
  for (const path of ['inputs/a', 'inputs/b', 'manifest.json', 'x', 'work/a.lock', 'work/.git'])
    expect(await failureOf(() => writeFileSync(path, ''))).toMatchObject(refused('read_only'));
  for (const path of ['state.json', 'work/k.pem', '.rootguard'])
    expect(await failureOf(() => readFileSync(path))).toMatchObject(refused('denied'));
  expect(await failureOf(() => readdirSync('..'))).toMatchObject(refused('outside'));
  writeFileSync('work/state.json', '');
  mkdirSync('outputs/charts');

  const narrow = await create({ writable: ['outputs'], allowGitWrites: true });
  narrow.root.fs.mkdirSync('outputs/.git');
  expect(await failureOf(() => narrow.root.write('work/a', ''))).toMatchObject(
    refused('read_only'),
  );
});

test('names are text, whatever they mean to JavaScript or in a URL', async () => {
  const { workspaces, create } = setUp();
  const manifest = JSON.parse(
    '{"id":"Übung #1 100%","inputs":{"__proto__":{"data":"p","freshness":"latest"}},"outputs":{"__proto__":{},"[a] (1)%.txt":{}}}',
  );
  const ws = await create(manifest, { 'outputs/__proto__': 'x', 'outputs/[a] (1)%.txt': 'y' });
  expect(await failureOf(() => ws.deliver())).toMatchObject(coded('stale_input'));
  const { inputs, artifacts } = await ws.deliver({
    currentVersions: { ['__proto__']: sha256('p') },
  });
  expect(Object.keys(inputs)).toEqual(['__proto__']);
  expect(String(await workspaces.read(artifacts[0].ref))).toBe('y');
  expect(fs.readFileSync(new URL(artifacts[0].url), 'utf8')).toBe('y');
});

test('an id is taken while anything of its run is stored', async () => {
  const { workspaces, create } = setUp();
  const tries = await Promise.allSettled([create({ id: 'a' }), create({ id: 'a' })]);
  expect(tries.map(({ reason }) => reason?.code).sort()).toEqual(['workspace_exists', undefined]);
  const ws = tries.find(({ value }) => value).value;
  await ws.deliver();
  await ws.close();
  expect(await failureOf(() => create({ id: 'a' }))).toMatchObject(coded('workspace_exists'));
  await workspaces.remove('a');
  expect((await create({ id: 'a' })).status).toBe('running');
});

test.skipIf(isWindows)('only the owner can enter the directories', async () => {
  const { dir, create } = setUp();
  await create({});
  for (const name of ['.', 'runs', 'store', 'locks'])
    expect(fs.statSync(join(dir, name)).mode & 0o777).toBe(0o700);
});
