import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { AIMessage } from '@langchain/core/messages';
import { fakeModel } from '@langchain/core/testing';
import { createDeepAgent, FilesystemBackend } from 'deepagents';
import { createBackend } from 'rootguard/adapters/deepagents';
import { expect, test } from 'vitest';
import { plant, scratch, snapshot } from '../support/scratch.js';
import { startTask } from './task.js';

async function converse(backend, calls) {
  const model = fakeModel();
  for (const [name, args] of calls) model.respondWithTools([{ name, args }]);
  model.respond(new AIMessage('Done.'));
  const { messages } = await createDeepAgent({ model, backend }).invoke({ messages: 'Sum.' });
  return { model, results: messages.filter(({ type }) => type === 'tool').map(({ text }) => text) };
}

test('a deep agent does the task', async () => {
  const { ws, expectDone } = await startTask();
  const { model, results } = await converse(createBackend(ws), [
    ['ls', { path: '/' }],
    ['read_file', { file_path: '/workspace/inputs/orders.csv' }],
    ['write_file', { file_path: '/workspace/inputs/orders.csv', content: '' }],
    [
      'edit_file',
      { file_path: '/workspace/work/repo/total.sh', old_string: '$1', new_string: '$2' },
    ],
    ['execute', { command: 'pwd; sh /workspace/work/repo/total.sh > outputs/total.txt' }],
  ]);
  expect(results[0]).toContain('/workspace/outputs');
  expect(results[4]).toMatch(/^\/workspace\n/);
  await expectDone(model.calls.map(({ messages }) => messages));
});

test('a result that the framework sets aside can be read back', async () => {
  const { ws } = await startTask();
  const backend = createBackend(ws);
  const { results } = await converse(backend, [['execute', { command: 'seq 18000' }]]);
  const [path] = /\/large_tool_results\/\S+\.txt/.exec(results[0]);
  expect(await backend.read(path, 1, 2)).toMatchObject({ content: '2\n3' });
  expect((await backend.grep('1234', '/large_tool_results/')).matches).not.toEqual([]);
});

const TREE = {
  'a.txt': 'one\ntwo two\n[x] $1\n',
  'empty.txt': '',
  'sub/b.py': 'Two\n世界\n',
  'sub/deep/c.txt': 'two',
  'pixel.png': Buffer.from('89504e47', 'hex'),
};

/** What two backends can agree on: no times, no wording of errors, and paths without their top. */
function comparable(result) {
  if (result.error) return 'error';
  const paths = (list) =>
    list
      ?.map(({ path, line, text }) => [path.replace('/workspace/work/repo', ''), line, text])
      .sort();
  const { content, occurrences, nextOffset, totalLines } = result;
  const shown = typeof content === 'string' ? content.trimEnd() : content && [...content];
  return {
    shown,
    occurrences,
    nextOffset,
    totalLines,
    files: paths(result.files),
    matches: paths(result.matches),
  };
}

test.each([
  ['ls', (at) => [at('/sub')]],
  ['read', (at) => [at('/a.txt')]],
  ['read', (at) => [at('/a.txt'), 1, 1]],
  ['read', (at) => [at('/a.txt'), 9, 1]],
  ['read', (at) => [at('/pixel.png')]],
  ['read', (at) => [at('/missing.txt')]],
  ['write', (at) => [at('/new/d.txt'), 'ação\n']],
  ['write', (at) => [at('/new.png'), 'iVBORw==']],
  ['edit', (at) => [at('/a.txt'), '[x] $1', '$&']],
  ['edit', (at) => [at('/a.txt'), 'two', '2']],
  ['edit', (at) => [at('/a.txt'), 'two', '2', true]],
  ['edit', (at) => [at('/a.txt'), 'absent', '2']],
  ['edit', (at) => [at('/empty.txt'), '', 'first']],
  ['delete', (at) => [at('/sub')]],
  ['glob', (at) => ['**/*.txt', at('/')]],
  ['glob', (at) => ['?.p[xy]', at('/sub')]],
  ['grep', (at) => ['two', at('/')]],
  ['grep', (at) => ['[x]', at('/a.txt')]],
  ['grep', (at) => ['two', at('/'), '*.py', null, { ignoreCase: true }]],
])("as on the framework's own backend: %s %s", async (method, argumentsOf) => {
  const { ws } = await startTask(TREE);
  const ours = `${ws.path}/work/repo`;
  const rootDir = plant(scratch(), { ...snapshot(ours), ...TREE });
  const own = new FilesystemBackend({ rootDir, virtualMode: true });
  const expected = await own[method](...argumentsOf((path) => path));
  const actual = await createBackend(ws)[method](
    ...argumentsOf((path) => `/workspace/work/repo${path}`),
  );
  expect(comparable(actual)).toEqual(comparable(expected));
  expect(snapshot(ours)).toEqual(snapshot(rootDir));
});

test('a search covers dotfiles, and passes over denied names', async () => {
  const { ws } = await startTask({ '.github/ci.yml': 'key', '.npmrc': 'key', '.env': 'key' });
  const { matches } = await createBackend(ws).grep('key', '/workspace/work');
  expect(matches.map(({ path }) => path)).toEqual([
    '/workspace/work/repo/.github/ci.yml',
    '/workspace/work/repo/.npmrc',
  ]);
});

test('failures say why, and a transfer goes on past one', async () => {
  const { ws, outside } = await startTask({ 'old.txt': Buffer.from('ação', 'latin1') });
  const backend = createBackend(ws, { timeout: 50 });
  expect((await backend.read(outside)).error).toContain('outside');
  expect((await backend.read('work/repo/old.txt')).error).toContain('not UTF-8');
  expect((await backend.read('work/none.txt')).error).toContain('not found');
  const bytes = Buffer.from([0, 255]);
  const sent = await backend.uploadFiles([
    ['inputs/x', bytes],
    ['work/x', bytes],
  ]);
  expect(sent.map(({ error }) => error)).toEqual(['permission_denied', null]);
  expect(await backend.downloadFiles(['work/none', 'work', 'work/x'])).toMatchObject([
    { error: 'file_not_found' },
    { error: 'is_directory' },
    { content: bytes },
  ]);
  expect(await backend.execute('sleep 60')).toMatchObject({
    exitCode: 137,
    output: expect.stringContaining('Killed after'),
  });
});

test('a script that leaves a server in the background returns', async () => {
  const backend = createBackend((await startTask()).ws);
  expect(await backend.execute('sleep 600 & echo $! > work/pid; echo started')).toMatchObject({
    output: 'started\n',
    exitCode: 0,
  });
  expect((await backend.execute('kill $(cat work/pid)')).exitCode).toBe(0);
});

test("the host's path is hidden where it comes in pieces, and other paths are left alone", async () => {
  const backend = createBackend((await startTask()).ws);
  const script =
    'printf %s "$(pwd | cut -c-9)"; sleep 0.1; pwd | cut -c10-; echo a/workspace /workspaces; printf /';
  expect((await backend.execute(script)).output).toBe('/workspace\na/workspace /workspaces\n/');
});

test('a directory whose name a shell would read is never put into a script', async () => {
  const backend = createBackend((await startTask({}, "it's $(id)")).ws);
  expect((await backend.execute('ls /workspace')).output).toContain('use relative paths');
  expect((await backend.execute('cd work; pwd')).output).toBe('/workspace/work\n');
});

test('a sandbox that could not be opened is tried again for the next command', async () => {
  const later = join(scratch(), 'later');
  const backend = createBackend((await startTask()).ws, { read: [later] });
  expect((await backend.execute('echo one')).output).toContain('does not exist');
  mkdirSync(later);
  expect(await backend.execute('echo two')).toMatchObject({ output: 'two\n', exitCode: 0 });
});

test('a missing directory lists as empty, and a refused one says why', async () => {
  const backend = createBackend((await startTask()).ws);
  expect(await backend.ls('/workspace/work/none')).toEqual({ files: [] });
  expect((await backend.ls('/workspace/../none')).error).toContain('outside');
});

test('closing a backend ends its commands and leaves the run', async () => {
  const { ws, fs } = await startTask();
  const [backend, other] = [createBackend(ws), createBackend(ws)];
  const sleeping = backend.execute('touch work/started; sleep 600');
  await expect.poll(() => fs.existsSync('work/started'), { timeout: 30_000 }).toBe(true);
  await backend.close();
  expect((await sleeping).exitCode).not.toBe(0);
  expect((await backend.execute('true')).output).toContain('closed');
  expect([backend.isRunning, other.isRunning]).toEqual([false, true]);
  await ws.cancel();
  expect(other.isRunning).toBe(false);
});
