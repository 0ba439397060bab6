import fs from 'node:fs';
import { join } from 'node:path';
import { createTools } from 'rootguard/tools';
import { describe, expect, test } from 'vitest';
import { failureOf, plant, refused, snapshot } from '../support/scratch.js';
import { byName, setUpTools } from './set-up.js';

const conflict = { code: 'version_conflict' };
const edits = (oldText, newText) => [{ oldText, newText }];

describe("someone else's change", () => {
  test.for([
    ['read_text_file', { path: 'a' }],
    ['read_text_file', { path: 'a', head: 1 }],
    ['read_media_file', { path: './a' }],
    ['read_multiple_files', { paths: ['a'] }],
    ['write_file', { path: 'a', content: 'v1' }],
  ])('is not overwritten after %s %j', async ([name, input]) => {
    const { dir, ...tools } = setUpTools({ a: 'v1' });
    await tools[name](input);
    plant(dir, { a: 'v1 theirs' });
    const path = join(dir, 'a');
    for (let tries = 0; tries < 2; tries++) {
      expect(await failureOf(() => tools.write_file({ path, content: '' }))).toMatchObject(
        conflict,
      );
      const edit = () => tools.edit_file({ path, edits: edits('v1', 'v2') });
      expect(await failureOf(edit)).toMatchObject(conflict);
    }
    expect(snapshot(dir)).toEqual({ a: 'v1 theirs' });
  });

  test('is noticed under another name: through a link, and after a move', async () => {
    const { dir, ...tools } = setUpTools({ 'd/a': 'v1', link: { link: 'd/a' } });
    await tools.read_text_file({ path: 'link' });
    await tools.move_file({ source: 'd', destination: 'e' });
    plant(dir, { 'e/a': 'theirs' });
    const write = (path) => tools.write_file({ path, content: 'mine' });
    expect(await failureOf(() => write('e/a'))).toMatchObject(conflict);
    await write('d/a');
  });

  test('is noticed in a large file of which a part was read', async () => {
    const { dir, ...tools } = setUpTools({ log: `start\n${'x'.repeat(1_000_000)}` });
    const edit = (from, to) => tools.edit_file({ path: 'log', edits: edits(from, to) });
    await tools.read_text_file({ path: 'log', head: 1 });
    await edit('start', 'begin');
    await tools.read_text_file({ path: 'log', head: 1 });
    fs.appendFileSync(join(dir, 'log'), 'more');
    expect(await failureOf(() => edit('begin', 'go'))).toMatchObject(conflict);
  });

  test('that is a deletion is reported once', async () => {
    const { dir, read_text_file, write_file } = setUpTools({ a: 'v1' });
    await read_text_file({ path: 'a' });
    fs.rmSync(join(dir, 'a'));
    const write = () => write_file({ path: 'a', content: 'v2' });
    expect((await failureOf(write)).message).toMatch(/deleted or moved.*call write_file again/);
    await write();
    expect(snapshot(dir)).toEqual({ a: 'v2' });
  });

  test('is what another set of tools does, but not a dry run or an own edit', async () => {
    const { root, dir, ...mine } = setUpTools({ a: 'v1' });
    const theirs = byName(createTools(root));
    for (const tools of [mine, theirs]) await tools.read_text_file({ path: 'a' });
    await mine.edit_file({ path: 'a', edits: edits('v1', 'no'), dryRun: true });
    await mine.edit_file({ path: 'a', edits: edits('v1', 'v2') });
    await mine.write_file({ path: 'a', content: 'v3' });
    const write = () => theirs.write_file({ path: 'a', content: '' });
    expect(await failureOf(write)).toMatchObject(conflict);
  });
});

test('of twenty differing writes against one reading, exactly one wins', async () => {
  const { dir, read_text_file, write_file } = setUpTools({ a: 'v1' });
  await read_text_file({ path: 'a' });
  const results = await Promise.allSettled(
    Array.from({ length: 20 }, (_, i) => write_file({ path: 'a', content: `${i}` })),
  );
  expect(results.filter(({ reason }) => reason?.code === 'version_conflict')).toHaveLength(19);
  expect(snapshot(dir).a).toBe(`${results.findIndex(({ status }) => status === 'fulfilled')}`);
});

describe('an edit with other white space than the file', () => {
  test.for([
    ['\tif a:\n\t\tb\n', 'if a:\n  b', 'if a:\n  b\n  c\nd', '\tif a:\n\t\tb\n\t\tc\n\td\n'],
    ['  a  \r\n  b\r\nz\r\n', 'a\nb\n', 'a\nif x:\n  b\n', '  a\r\n  if x:\r\n    b\r\nz\r\n'],
    ['\ufeffa \nb\nz\n', 'a\nb\n', '', '\ufeffz\n'],
  ])('in %j takes that of the file', async ([file, oldText, newText, after]) => {
    const { dir, edit_file } = setUpTools({ file });
    await edit_file({ path: 'file', edits: edits(oldText, newText) });
    expect(snapshot(dir).file).toBe(after);
  });

  test.for([
    [' a\n b\n  a\n  b\n', 'a\nb', 'it fits twice'],
    ['if a:\n  b\n', 'if a:\nb', 'its levels are not those of the file'],
  ])('in %j, %j is refused since %s', async ([file, oldText]) => {
    const { dir, edit_file } = setUpTools({ file });
    const error = await failureOf(() => edit_file({ path: 'file', edits: edits(oldText, 'x') }));
    expect(error.code).toBe('no_match');
    expect(snapshot(dir).file).toBe(file);
  });

  test('applies with the others or not at all', async () => {
    const { dir, edit_file } = setUpTools({ file: '  a\n  b\nc\n' });
    const both = [...edits('c', 'C'), ...edits('a\nb', 'A\nB')];
    const failing = () => edit_file({ path: 'file', edits: [...both, ...edits('absent', '')] });
    expect((await failureOf(failing)).message).toContain('edit 3');
    await edit_file({ path: 'file', edits: both });
    expect(snapshot(dir).file).toBe('  A\n  B\nC\n');
  });
});

test('.git is read-only to tools, and only to them, unless that is lifted', async () => {
  const tree = { 'sub/.git/config': 'a', hook: 'x' };
  const { root, dir, ...tools } = setUpTools(tree);
  const before = snapshot(dir);
  for (const [name, input] of [
    ['write_file', { path: 'sub/.GIT/hooks/pre-commit', content: 'x' }],
    ['write_file', { path: '.git', content: 'gitdir: evil' }],
    ['edit_file', { path: 'sub/.git/config', edits: edits('a', 'b') }],
    ['create_directory', { path: 'sub/.git/hooks' }],
    ['move_file', { source: 'hook', destination: 'sub/.git/hook' }],
    ['move_file', { source: 'sub/.git', destination: 'open' }],
  ])
    expect(await failureOf(() => tools[name](input))).toMatchObject(refused('read_only'));
  expect(snapshot(dir)).toEqual(before);
  expect(await tools.read_text_file({ path: 'sub/.git/config' })).toBe('a');
  root.fs.writeFileSync('sub/.git/HEAD', 'h');
  const trusted = byName(createTools(root, { allowGitWrites: true }));
  await trusted.write_file({ path: 'sub/.git/config', content: 'b' });
});
