import { createTools } from 'rootguard/tools';
import { expect, test } from 'vitest';
import { failureOf, refused, setUp, snapshot } from '../support/scratch.js';
import { setUpTools } from './set-up.js';

test("a root's tools have plain JSON Schemas, and no command", () => {
  const tools = createTools(setUp().root);
  expect(tools.map(({ name }) => name)).not.toContain('run_command');
  const { inputSchema } = tools.find(({ name }) => name === 'create_directory');
  expect(structuredClone(inputSchema)).toEqual({
    type: 'object',
    properties: { path: { type: 'string' } },
    required: ['path'],
    additionalProperties: false,
  });
});

test.for([
  [{ allowGitWrite: true }, 'Did you mean "allowGitWrites"'],
  [{ allowGitWrites: 'no' }, 'true or false'],
  [{ maxOutput: 0 }, 'number of bytes'],
  [{ cwd: 1 }, 'a string'],
  [{ strict: 'yes' }, 'true or false'],
  [{ command: {} }, 'only a workspace'],
])('the options %j are refused', async ([options, message]) => {
  const error = await failureOf(() => createTools(setUp().root, options));
  expect(error).toMatchObject({
    code: 'invalid_option',
    message: expect.stringContaining(message),
  });
});

test.for(['.', undefined, {}])('%j is neither a root nor a workspace', (place) => {
  expect(() => createTools(place)).toThrow('takes a root or a workspace');
});

test.for([
  [
    'edit_file',
    { path: 'a', edits: [{ oldText: 'A', newText: '' }], dry_run: true },
    'mean "dryRun"',
  ],
  ['edit_file', { path: 'a', edits: [{ oldText: 'A' }] }, 'edits.0.newText'],
  ['write_file', { path: 'a' }, 'content'],
  ['write_file', '{"path":"a"}', 'expected object'],
  ['read_text_file', { path: '' }, '"." is the top directory'],
  ['read_text_file', { path: 'a', startLine: 3, endLine: 2 }, 'comes before'],
  ['read_text_file', { path: 'a', head: 1, tail: 2 }, 'only one of'],
  ['read_text_file', { path: 'b' }, 'search_files'],
  ['read_text_file', { path: '.' }, 'list_directory'],
  ['read_text_file', { path: 'a\0' }, 'NUL'],
])('%s %j tells the model what is wrong', async ([name, input, message]) => {
  const { dir, ...tools } = setUpTools({ a: 'A' });
  await expect(tools[name](input)).rejects.toThrow(message);
  expect(snapshot(dir)).toEqual({ a: 'A' });
});

test('no tool leaves the root, by path or by link', async () => {
  const { top, outside, ...tools } = setUpTools({ a: 'A', out: { link: '../outside' } });
  const before = snapshot(top);
  for (const there of ['../outside', outside, 'out']) {
    const path = `${there}/secret.txt`;
    for (const [name, input] of [
      ['read_text_file', { path }],
      ['read_media_file', { path }],
      ['get_file_info', { path }],
      ['write_file', { path, content: '' }],
      ['edit_file', { path, edits: [{ oldText: 'S', newText: '' }] }],
      ['create_directory', { path: `${there}/new` }],
      ['move_file', { source: path, destination: 'b' }],
      ['move_file', { source: 'a', destination: `${there}/a` }],
      ['list_directory', { path: there }],
      ['list_directory_with_sizes', { path: there }],
      ['directory_tree', { path: there }],
      ['search_files', { path: there, pattern: '*' }],
    ])
      expect(await failureOf(() => tools[name](input))).toMatchObject(refused('outside'));
  }
  expect(snapshot(top)).toEqual(before);
});

test('a path beyond the limit is refused before any look-alike is sought', async () => {
  const reading = setUpTools().read_text_file({ path: 'é/'.repeat(100_000) });
  await expect(reading).rejects.toMatchObject({ code: 'ENAMETOOLONG' });
});

test('tools end with their root', async () => {
  const { root, read_text_file } = setUpTools({ a: 'A' });
  root.close();
  expect((await failureOf(() => read_text_file({ path: 'a' }))).code).toBe('EBADF');
});
