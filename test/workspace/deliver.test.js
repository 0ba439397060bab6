import { execFileSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import fs from 'node:fs';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { fileURLToPath } from 'node:url';
import { expect, test } from 'vitest';
import { hasSymlinks, isWindows } from '../support/platform.js';
import { failureOf, plant, refused, scratch } from '../support/scratch.js';
import { coded, inDays, leftIn, setUp, sha256, until } from './set-up.js';

const PNG = Buffer.from('89504e470d0a1a0a0000', 'hex');
const REPORT = { outputs: { 'report.md': {} } };
const namesOf = ({ artifacts }) => artifacts.map(({ name }) => name);

test('a delivery outlives its workspace', async () => {
  const { dir, workspaces, create } = setUp();
  const outputs = {
    'report.json': { type: 'application/json' },
    'charts/*.png': { type: 'image/png' },
    'extra.txt': { required: false },
  };
  const ws = await create({ outputs }, { 'outputs/charts/a.png': PNG, 'work/scratch': '' });
  await ws.root.write('outputs/report.json', '\uFEFF{}\r\n');
  const delivery = await ws.deliver({
    verify: async ([chart, report], { directory }) => {
      expect([await chart.read(), await text(report.stream())]).toEqual([PNG, '{}\r\n']);
      expect(fs.readFileSync(join(directory, chart.name))).toEqual(fs.readFileSync(chart.path));
    },
  });
  const [chart] = delivery.artifacts;
  expect(chart).toMatchObject({
    name: 'charts/a.png',
    sha256: sha256(PNG),
    size: 10,
    type: 'image/png',
    executable: false,
  });
  expect(Math.round((Date.parse(chart.expiresAt) - Date.now()) / 86_400_000)).toBe(30);
  await ws.close();
  expect(fs.readdirSync(join(dir, 'runs'))).toEqual([]);
  expect(await ws.deliver()).toEqual(delivery);

  const later = setUp({ dir }).workspaces;
  expect(await later.read(chart.ref)).toEqual(PNG);
  expect(await later.stat(chart.ref)).toEqual(chart);
  expect(await workspaces.get(ws.id)).toMatchObject({ status: 'delivered', delivery });
});

test.each(
  [
    ['rewritten in place', (path) => fs.writeFileSync(path, 'evil')],
    ['rewritten through a descriptor opened before', (_, fd) => fs.writeSync(fd, 'evil', 0)],
    [
      'replaced',
      (path) => fs.renameSync(join(plant(scratch(), { x: 'evil' }), 'x'), path),
      isWindows,
    ],
    ['removed', (path) => fs.rmSync(path)],
    [
      'swapped for a link',
      (path) => {
        fs.rmSync(path);
        fs.symlinkSync(join(plant(scratch(), { x: 'evil' }), 'x'), path);
      },
      !hasSymlinks,
    ],
  ].filter(([, , skip]) => !skip),
)('an output %s during verify is not what gets delivered', async (_, tamper) => {
  const { workspaces, create } = setUp();
  const ws = await create(REPORT, { 'outputs/report.md': 'good' });
  const path = join(ws.path, 'outputs/report.md');
  const fd = fs.openSync(path, 'r+');
  async function verify([report]) {
    tamper(path, fd);
    return (await report.read('utf8')) === 'good';
  }
  const { artifacts } = await ws.deliver({ verify }).finally(() => fs.closeSync(fd));
  expect(String(await workspaces.read(artifacts[0].ref))).toBe('good');
});

test('a staged copy that verify changes is refused', async () => {
  const { dir, create } = setUp();
  const ws = await create(REPORT, { 'outputs/report.md': 'good' });
  const verify = ([report]) => fs.writeFileSync(report.path, 'evil');
  expect(await failureOf(() => ws.deliver({ verify }))).toMatchObject(coded('verification_failed'));
  expect(leftIn(join(dir, 'store'))).toEqual([ws.id, `${ws.id}/run.json`]);
});

test.each([
  ['is required and missing', { a: {} }, {}],
  ['is required and missing', { '*.png': {} }, { 'deep/a.png': PNG }],
  ['may have at most 2', { a: { maxBytes: 2 }, '*': {} }, { a: 'abc' }],
  ['is not JSON', { a: { type: 'application/json' } }, { a: '{"cut":' }],
  [
    'must be UTF-8',
    { a: { type: 'application/geo+json' } },
    { a: Buffer.from('\uFEFF{}', 'utf16le') },
  ],
  ['signature of image/png', { a: { type: 'image/png' } }, { a: '<html>' }],
  ['is a directory', { a: {} }, { 'a/b': '' }],
  ['is protected', { 'k.pem': {} }, { 'k.pem': '' }],
  ['is a link', { a: {} }, { a: { link: '../state.json' } }],
])('an output that %s breaks the contract', async (words, outputs, tree) => {
  const ws = await setUp().create({ outputs, deny: ['*.pem'] });
  plant(join(ws.path, 'outputs'), tree);
  const error = await failureOf(() => ws.deliver());
  expect(error).toMatchObject(
    coded('contract_violation', { message: expect.stringContaining(words) }),
  );
  expect(ws.status).toBe('running');
});

test.skipIf(isWindows)('hard links, FIFOs and a linked outputs/ break the contract', async () => {
  const outside = plant(scratch(), { a: 'SECRET' });
  for (const make of [
    (outputs) => fs.linkSync(join(outside, 'a'), join(outputs, 'a')),
    (outputs) => execFileSync('mkfifo', [join(outputs, 'a')]),
    (outputs) => fs.symlinkSync(outside, outputs, fs.rmdirSync(outputs)),
    (outputs) => fs.symlinkSync('inputs', outputs, fs.rmdirSync(outputs)),
  ]) {
    const ws = await setUp().create({ inputs: { a: { data: '' } }, outputs: { a: {} } });
    make(join(ws.path, 'outputs'));
    expect(await failureOf(() => ws.deliver())).toMatchObject(coded('contract_violation'));
  }
});

test('a wildcard leaves out .git, .env and protected names, and says so', async () => {
  const names = [
    'index.html',
    '.well-known/id',
    '.env',
    '.git/config',
    'sub/.ENV.local',
    'k.pem',
    'a.lock',
  ];
  const tree = Object.fromEntries(names.map((name) => [`outputs/${name}`, 'token']));
  const rules = { deny: ['*.pem'], readOnly: ['*.lock'] };
  const { create } = setUp();
  const ws = await create({ outputs: { '**': {}, '.e*': { required: false } }, ...rules }, tree);
  const delivery = await ws.deliver();
  expect(namesOf(delivery)).toEqual(['.well-known/id', 'index.html']);
  expect(delivery.skipped).toEqual(['.env', '.git/config', 'a.lock', 'k.pem', 'sub/.ENV.local']);
  await ws.close();
  expect(fs.existsSync(ws.path)).toBe(true);

  const named = await create(
    { outputs: { '**': {}, '.env': {}, '.git/config': {} }, ...rules },
    tree,
  );
  expect(namesOf(await named.deliver())).toEqual([
    '.env',
    '.git/config',
    '.well-known/id',
    'index.html',
  ]);
});

test('after a refusal the run goes on, and the error says where it is', async () => {
  const { workspaces, create } = setUp();
  const ws = await create(
    { ...REPORT, inputs: { a: { data: 'A' } }, maxBytes: 5 },
    { 'outputs/report.md': 'too long' },
  );
  expect(await failureOf(() => ws.deliver())).toMatchObject(coded('limit_exceeded'));
  await ws.root.write('outputs/report.md', 'ok');
  const cause = new Error('no total');
  const thrown = await failureOf(() => ws.deliver({ verify: () => Promise.reject(cause) }));
  expect(thrown).toMatchObject(coded('verification_failed', { cause, directory: ws.path }));
  expect(thrown.message).toContain(ws.path);
  expect(await failureOf(() => ws.deliver({ verify: () => false }))).toMatchObject(
    coded('verification_failed'),
  );
  plant(ws.path, { 'inputs/a': 'B' });
  expect(await failureOf(() => ws.deliver())).toMatchObject(coded('corrupt', { input: 'a' }));
  expect((await workspaces.get(ws.id)).delivery).toBeUndefined();
  plant(ws.path, { 'inputs/a': 'A' });
  expect(namesOf(await ws.deliver())).toEqual(['report.md']);
});

test('success makes the root read-only, open descriptors included, and happens once', async () => {
  const ws = await setUp().create(REPORT, { 'outputs/report.md': 'ok' });
  const fd = ws.root.fs.openSync('outputs/report.md', 'r+');
  let verified = 0;
  const [first, second] = await Promise.all(
    [1, 2].map(() => ws.deliver({ verify: () => ++verified })),
  );
  expect([first, verified, ws.status, ws.signal.aborted]).toEqual([second, 1, 'delivered', true]);
  expect(await failureOf(() => ws.root.fs.writeSync(fd, 'x'))).toMatchObject(refused('read_only'));
  expect(await failureOf(() => ws.root.write('work/a', ''))).toMatchObject(refused('read_only'));
  expect(await failureOf(() => ws.spawn('true'))).toMatchObject(coded('invalid_state'));
  ws.root.fs.closeSync(fd);
});

test('verify may use the workspace, and a cancel does not wait for it', async () => {
  const { dir, create } = setUp();
  const ws = await create(REPORT, { 'outputs/report.md': 'ok' });
  async function verify() {
    await ws.saveProgress('waiting');
    await ws.checkpoint();
    await ws.cancel();
    await new Promise(() => {});
  }
  expect(await failureOf(() => ws.deliver({ verify }))).toMatchObject(
    coded('invalid_state', { status: 'cancelled' }),
  );
  expect(fs.readdirSync(join(dir, 'runs'))).toEqual([ws.id]);
});

test.each(['stage', 'store'])('an abort in the phase "%s" stores nothing', async (phase) => {
  const { dir, create } = setUp();
  const ws = await create(
    { outputs: { '*': {} } },
    { 'outputs/a': 'a', 'outputs/b': Buffer.alloc(5 * 2 ** 20) },
  );
  const aborter = new AbortController();
  const onProgress = (event) => event.phase === phase && event.bytes > 2 ** 21 && aborter.abort();
  expect(await failureOf(() => ws.deliver({ onProgress, signal: aborter.signal }))).toMatchObject({
    name: 'AbortError',
  });
  expect(leftIn(join(dir, 'store'))).toEqual([ws.id, `${ws.id}/run.json`]);
  expect(namesOf(await ws.deliver())).toEqual(['a', 'b']);
});

test.skipIf(isWindows)(
  'what the agent made unreadable is still delivered and removed',
  async () => {
    const ws = await setUp().create(
      { outputs: { '**': {} } },
      { 'outputs/d/a': 'a', 'work/d/b': 'b' },
    );
    for (const path of ['outputs/d/a', 'outputs/d', 'outputs', 'work/d', 'work'])
      ws.root.fs.chmodSync(path, 0);
    expect(namesOf(await ws.deliver())).toEqual(['d/a']);
    await ws.close();
    expect(fs.existsSync(ws.path)).toBe(false);
  },
);

test('a ref that cannot give its bytes says why, and a stream fails before its end', async () => {
  const { workspaces, create } = setUp();
  const bytes = randomBytes(3 * 2 ** 20);
  const ws = await create(REPORT, { 'outputs/report.md': bytes });
  const [{ ref, url }] = (await ws.deliver()).artifacts;
  expect(Buffer.concat(await workspaces.stream(ref).toArray()).equals(bytes)).toBe(true);
  for (const other of [
    '',
    7,
    `${ref}x`,
    `${ref}%`,
    `${ref}/../../../run.json`,
    ref.replace(ws.id, '..'),
  ])
    expect(await failureOf(() => workspaces.read(other))).toMatchObject(coded('not_found'));

  for (const wrong of [
    Buffer.from(bytes).fill(0, 0, 9),
    bytes.subarray(1),
    Buffer.concat([bytes, bytes]),
  ]) {
    fs.writeFileSync(fileURLToPath(url), wrong);
    let received = 0;
    const error = await failureOf(() =>
      workspaces.stream(ref).forEach((chunk) => {
        received += chunk.length;
      }),
    );
    expect([error.code, received < bytes.length]).toEqual(['corrupt', true]);
  }
  fs.rmSync(fileURLToPath(url));
  expect(await failureOf(() => workspaces.read(ref))).toMatchObject(coded('corrupt'));
  await workspaces.remove(ws.id);
  expect(await failureOf(() => workspaces.read(ref))).toMatchObject(coded('not_found'));
});

test('a ref expires, and says so even when nothing of its run is left', async () => {
  const { dir, workspaces, create } = setUp();
  const ws = await create({ ...REPORT, retain: '1ms' }, { 'outputs/report.md': 'ok' });
  const [{ ref, expiresAt }] = (await ws.deliver()).artifacts;
  await until(() => Date.now() > Date.parse(expiresAt));
  expect(await failureOf(() => workspaces.read(ref))).toMatchObject(coded('expired'));
  await workspaces.reap(inDays(2));
  expect(leftIn(dir)).toEqual([]);
  expect(await failureOf(() => workspaces.stat(ref))).toMatchObject(coded('expired'));
});

test.skipIf(!hasSymlinks)('the demo runs', () => {
  const demo = fileURLToPath(new URL('../../examples/demo.js', import.meta.url));
  const output = execFileSync(process.execPath, [demo], { encoding: 'utf8' });
  expect(output.match(/(?<=refused: )\w+/g)).toEqual([
    'read_only',
    'denied',
    'outside',
    'version_conflict',
    'read_only',
    'version_conflict',
  ]);
  expect(output).toContain('{"order":"A1042","total":145}');
});
