// Windows' spelling of paths, on every platform: the resolver runs here with Windows' rules.

import { win32 } from 'node:path';
import fc from 'fast-check';
import { expect, test, vi } from 'vitest';
import { Route } from '../../src/guard/route.ts';
import { Scope } from '../../src/guard/scope.ts';
import { windows } from '../../src/guard/windows-paths.ts';

vi.mock('../../src/guard/spelling.ts', async () => {
  const { windows } = await import('../../src/guard/windows-paths.ts');
  return { ...windows, namesOf: (path) => windows.parse(path).names.filter(Boolean) };
});

/** The path that the addon would be given, or the reason for refusing. */
function reach(spellings, path, ...links) {
  try {
    const route = new Route({ spellings, scope: Scope.free }, 'peek', 'open', path);
    for (const link of links) route.follow(link);
    return route.clean;
  } catch (error) {
    return `refused: ${error.reason}`;
  }
}

const PROJECT = ['D:\\proj'];

test.each([
  'sub\\a.txt',
  'sub/a.txt',
  '.\\sub\\\\a.txt',
  'missing\\..\\sub\\a.txt',
  '..\\PROJ\\sub\\a.txt',
  'd:\\proj\\sub\\a.txt',
  'D:/proj/sub/a.txt',
  'D:\\..\\proj\\sub\\a.txt',
  '\\proj\\sub\\a.txt',
  '\\\\?\\D:\\proj\\sub\\a.txt',
  '\\\\.\\D:\\proj\\sub\\a.txt',
])('with the root D:\\proj, %s is sub/a.txt', (path) => {
  expect(reach(PROJECT, path)).toBe('sub/a.txt');
});

test.each([
  '..',
  '..\\',
  'sub\\..\\..\\a.txt',
  'D:\\',
  'D:\\project\\a.txt',
  'E:\\proj\\a.txt',
  '\\a.txt',
  '\\\\nas\\proj\\a.txt',
  '\\\\?\\D:\\other',
  '\\\\?\\UNC\\nas\\proj\\a.txt',
  '\\\\?\\GLOBALROOT\\Device\\HarddiskVolume1\\proj\\a.txt',
  '\\\\.\\pipe\\proj',
  '\\\\.\\D:',
])('with the root D:\\proj, %s lies outside', (path) => {
  expect(reach(PROJECT, path)).toBe('refused: outside');
});

test.each([
  ...['CON', 'sub/nul', 'Aux.txt', 'prn .tar.gz', 'COM1', 'COM¹', 'lpt³.log', 'CONIN$', 'con/a'],
  ...['a:stream', '.env::$DATA', '.git:$I30:$INDEX_ALLOCATION/config', 'D:a.txt', 'D:'],
  ...['.env.', '.env ', '.git./config', '...', '.. ', 'a\0'],
  '\\??\\D:\\proj\\a.txt',
])('%j is no name on Windows', (path) => {
  expect(reach(PROJECT, path)).toBe('refused: invalid_name');
});

test.each(['console', 'COM10', 'a.con', 'nullable.ts', ' a', 'a b.c', '~$draft.docx', '日記.txt'])(
  '%j is an ordinary name',
  (path) => expect(reach(PROJECT, path)).toBe(path),
);

test('a root on a share, and one on a mapped drive, take every spelling of themselves', () => {
  const share = ['\\\\nas\\share\\'];
  expect(reach(share, '\\\\nas\\share\\sub\\a.txt')).toBe('sub/a.txt');
  expect(reach(share, '//NAS/Share/sub/a.txt')).toBe('sub/a.txt');
  expect(reach(share, '\\\\?\\UNC\\nas\\share\\a.txt')).toBe('a.txt');
  expect(reach(share, '\\\\nas\\share')).toBe('.');
  expect(reach(share, '\\\\nas\\other\\a.txt')).toBe('refused: outside');
  expect(reach(share, '..\\other\\a.txt')).toBe('refused: outside');

  const mapped = ['\\\\nas\\share\\proj', 'Z:\\proj'];
  expect(reach(mapped, 'z:\\proj\\a.txt')).toBe('a.txt');
  expect(reach(mapped, '\\\\nas\\share\\proj\\a.txt')).toBe('a.txt');
  expect(reach(mapped, 'Z:\\a.txt')).toBe('refused: outside');
});

test('a symlink or a junction is followed only while it leads inside', () => {
  const through = (says) => reach(PROJECT, 'a/link/b.txt', [1, says, 0]);
  expect(through('..\\c')).toBe('c/b.txt');
  expect(through('d:\\proj\\c\\')).toBe('c/b.txt');
  expect(through('..\\..')).toBe('refused: outside');
  expect(through('\\Windows')).toBe('refused: outside');
  expect(through('\\\\?\\Volume{01ba2580-95da-48b9-94f2-b397d00cd0a1}\\')).toBe('refused: outside');
  expect(through('c:stream')).toBe('refused: invalid_name');
});

test('whatever is let through is the entry that Node would reach, in names the addon takes', () => {
  const pieces = ['a', 'proj', '.', '..', '', 'D:', 'a.'];
  const paths = fc
    .array(fc.tuple(fc.constantFrom(...pieces), fc.constantFrom('/', '\\')), { minLength: 1 })
    .map((parts) => `${parts.flat().join('')}a`);
  let reached = 0;
  const property = fc.property(paths, (path) => {
    const clean = reach(PROJECT, path);
    if (clean.startsWith('refused')) return;
    reached++;
    expect(windows.isClean(clean)).toBe(true);
    expect(win32.toNamespacedPath(win32.resolve(PROJECT[0], path)).replace('\\.\\', '\\?\\')).toBe(
      win32.toNamespacedPath(win32.join(PROJECT[0], clean)),
    );
  });
  fc.assert(property, { seed: 6, numRuns: 1000 });
  expect(reached).toBeGreaterThan(60);
});
