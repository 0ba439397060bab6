import { execFileSync } from 'node:child_process';
import { join, sep } from 'node:path';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { hasGit } from '../support/platform.js';
import { failureOf, plant, refused, snapshot } from '../support/scratch.js';
import { setUpTools } from './set-up.js';

const hits = (...paths) => Object.fromEntries(paths.map((path) => [path, 'hit\n']));
const filesIn = (text) => text.replaceAll(sep, '/').match(/^.*(?=:1:hit$)/gm) ?? [];

describe('search_text', () => {
  const tree = {
    '.gitignore': '\ufeffnode_modules/\r\n*.log\r\n/dist\r\nbuild/\r\n',
    '.git/info/exclude': 'notes.txt\n',
    'pkg/.gitignore': '!keep.log\n/local\n',
    'pkg/nested/.git/info/exclude': 'own\n',
    ...hits('a.js', 'a.log', 'notes.txt', 'dist/a', 'node_modules/x/a.js', 'node_modules/x/dist/a'),
    ...hits(
      'pkg/keep.log',
      'pkg/b.log',
      'pkg/dist/a',
      'pkg/local',
      'pkg/sub/local',
      'pkg/notes.txt',
    ),
    ...hits('pkg/nested/build/rules.mk', 'pkg/nested/own', '.git/config'),
  };
  const inPkg = ['pkg/dist/a', 'pkg/keep.log', 'pkg/nested/build/rules.mk', 'pkg/sub/local'];

  test.for([
    [{}, ['a.js', ...inPkg]],
    [{ path: 'pkg' }, inPkg],
    [{ path: 'pkg/nested' }, ['pkg/nested/build/rules.mk']],
    [{ include: '*.log' }, ['pkg/keep.log']],
    [{ include: '*.log', includeIgnored: true }, ['a.log', 'pkg/b.log', 'pkg/keep.log']],
    [{ path: 'node_modules/x' }, ['node_modules/x/a.js', 'node_modules/x/dist/a']],
    [{ path: 'a.log' }, ['a.log']],
  ])('heeds ignore rules with %j', async ([input, files]) => {
    const { search_text } = setUpTools(tree, { cwd: '.' });
    expect(filesIn(await search_text({ pattern: 'hit', ...input }))).toEqual(files);
  });

  test.skipIf(!hasGit)('searches the files that git lists', async () => {
    const { dir, search_text } = setUpTools(hits('a', 'b.o', 'c/d.o', 'c/e/f', 'g/h'), {
      cwd: '.',
    });
    execFileSync('git', ['init', '-q'], { cwd: dir });
    plant(dir, { '.gitignore': '*.o\ng/*\n', 'c/.gitignore': '!d.o\ne\n' });
    const listing = ['ls-files', '--others', '--exclude-standard', ':!*.gitignore'];
    const listed = execFileSync('git', listing, { cwd: dir, encoding: 'utf8' });
    expect(filesIn(await search_text({ pattern: 'hit' }))).toEqual(listed.trim().split('\n'));
  });

  test('says that it left ignored files out when it finds nothing', async () => {
    const { search_text } = setUpTools({ '.gitignore': 'a\n', a: 'hit' });
    expect(await search_text({ pattern: 'hit' })).toMatch(
      /^No matches found\n\n\[.*includeIgnored/,
    );
  });

  test('takes no rules from a file that is denied, a link or outside', async () => {
    const files = { ...hits('a/in/x', 'b/in/x'), 'a/.gitignore': 'x', rules: 'x' };
    const options = { cwd: '.', rules: { deny: ['/a/.gitignore'] } };
    const { top, search_text } = setUpTools(
      { ...files, 'b/.gitignore': { link: '../rules' } },
      options,
    );
    plant(top, { '.gitignore': 'x', '.git': {} });
    const found = ['.', 'a/in', 'b/in'].map((path) => search_text({ path, pattern: 'hit' }));
    expect((await Promise.all(found)).map(filesIn)).toEqual([
      ['a/in/x', 'b/in/x'],
      ['a/in/x'],
      ['b/in/x'],
    ]);
  });

  test('heeds rules at any depth', async () => {
    const deep = 'd/'.repeat(60);
    const files = { ...hits(`${deep}a`, `${deep}b`, `${deep}c`), '.gitignore': 'a' };
    const { search_text } = setUpTools(
      { ...files, [`${'d/'.repeat(24)}.gitignore`]: 'b' },
      { cwd: '.' },
    );
    expect(filesIn(await search_text({ pattern: 'hit' }))).toEqual([`${deep}c`]);
  });

  test('skips no file that a pattern matches', async () => {
    const unit = fc.constantFrom(...'aabbA.|{}2 é\\');
    const lines = fc.sample(fc.string({ unit, minLength: 1, maxLength: 6 }), {
      seed: 14,
      numRuns: 60,
    });
    // The padding puts each line at another place in the blocks that the addon compares.
    const files = lines.map((line, i) => [
      `${100 + i}`,
      `${'\t'.repeat(100 + i)}\n${line}\n${'\t'.repeat(i * 3)}`,
    ]);
    const { search_text } = setUpTools(Object.fromEntries(files), { cwd: '.' });
    const pieces = String.raw`a a b ab A é . \. \| \\ | ? * + {0} {2} {0,1} { } (a|b) (a|) ((ab|A)b|2) (?<n>a) (?<!b) (?:ab) (?!a) [a|(] [^b] \x61 \u0062 \141 \d \b \- ^ $`;
    const piece = fc.constantFrom(...pieces.split(' '), ' ');
    let matched = 0;
    async function check(pattern, ignoreCase) {
      const result = await search_text({ pattern, ignoreCase }).catch(({ code }) => code);
      if (result === 'invalid_option') return;
      const expression = new RegExp(pattern, ignoreCase ? 'i' : '');
      const expected = lines.flatMap((line, i) =>
        expression.test(line) ? `${100 + i}:2:${line}` : [],
      );
      expect(result.match(/^\d+:2:.*/gm) ?? []).toEqual(expected);
      if (expected.length > 0) matched++;
    }
    const pattern = fc.string({ unit: piece, minLength: 1, maxLength: 4 });
    const numRuns = Number(process.env.ROOTGUARD_RUNS ?? 200);
    await fc.assert(fc.asyncProperty(pattern, fc.boolean(), check), { seed: 14, numRuns });
    expect(matched).toBeGreaterThan(40);
  });
});

describe('cwd', () => {
  const tree = { ...hits('inputs/repo/a.js', 'work/repo/a.js', 'work/repo/~/b.js'), outputs: {} };

  test('is where paths start, and results are relative to it', async () => {
    const { dir, ...tools } = setUpTools(tree, { cwd: 'work/repo' });
    const found = filesIn(await tools.search_text({ path: '.', pattern: 'hit' }));
    expect(found).toEqual(['a.js', './~/b.js']);
    for (const path of found) expect(await tools.read_text_file({ path })).toBe('hit\n');
    expect(await tools.search_files({ path: '.', pattern: '*.js' })).toBe('a.js');
    const edits = [{ oldText: 'hit', newText: 'miss' }];
    expect(await tools.edit_file({ path: 'a.js', edits })).toContain('Index: a.js\n');
    expect(await tools.list_allowed_directories()).toContain(`start at ${join(dir, 'work/repo')}`);
  });

  test('leaves the rest of the root in reach, and no more', async () => {
    const { dir, ...tools } = setUpTools(tree, { cwd: 'work/repo' });
    await tools.write_file({ path: '../../outputs/report', content: 'done' });
    expect(snapshot(join(dir, 'outputs'))).toEqual({ report: 'done' });
    const pinned = await tools.search_files({ path: '../../inputs', pattern: '**/*.js' });
    expect(pinned).toBe(join(dir, 'inputs/repo/a.js'));
    const outside = () => tools.read_text_file({ path: '../../../outside/secret.txt' });
    expect(await failureOf(outside)).toMatchObject(refused('outside'));
  });

  test.for([
    ['none', { code: 'ENOENT' }],
    ['work/repo/a.js', { code: 'ENOTDIR' }],
    ['..', refused('outside')],
  ])('cannot be %j', async ([cwd, error]) => {
    expect(await failureOf(() => setUpTools(tree, { cwd }))).toMatchObject(error);
  });
});
