import nodeFs from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { openRoot } from 'rootguard';
import { expect, test } from 'vitest';
import { fingerprint } from '../race/race.js';
import { CALLS, paths, perform, sequences, trees } from '../support/operations.js';
import { hasSymlinks, isLinux } from '../support/platform.js';
import { plant, scratch } from '../support/scratch.js';

const RUNS = Number(process.env.ROOTGUARD_PROPERTY_RUNS ?? 300);
const SEED = Number(process.env.ROOTGUARD_SEED ?? 2027);
const NAMES = ['a', 'b', 'c', 'D'];

const calls = {
  ...CALLS,
  'readdir -r': [1, [{ recursive: true }]],
  cp: [2, [{ recursive: true }]],
  'cp -L': [2, [{ recursive: true, dereference: true, force: false }]],
};

const globs = fc.array(
  fc.constantFrom('a', 'b', 'd', 'a/b', 'b/c', '/a', '/b/*', '/c/**/a', '*/c', 'c/*/b', '/{a,c}/d'),
  { maxLength: 2 },
);
const rules = fc.record({
  deny: globs,
  readOnly: globs,
  writable: fc.constantFrom(undefined, undefined, ['a', 'c'], ['*/a', 'b']),
});
const somePath = fc.oneof(
  { weight: 9, arbitrary: paths(NAMES) },
  { weight: 1, arbitrary: paths(NAMES).map((path) => `../outside/${path}`) },
);

/** An independent reading of the rules, for the few kinds of glob above. */
function covers(glob, path, loose) {
  const source = glob
    .replace(/^\//, '')
    .replace('{a,c}', '[ac]')
    .replace('**/', '\0')
    .replaceAll('*', '[^/]+')
    .replace('\0', '(.+/)?');
  return new RegExp(
    `${loose && !glob.startsWith('/') ? '(^|/)' : '^'}${source}(/|$)`,
    loose ? 'i' : '',
  ).test(path);
}

function verdictOf({ deny, readOnly, writable }, path) {
  if (deny.some((glob) => covers(glob, path, true))) return 'denied';
  if (readOnly.some((glob) => covers(glob, path, true))) return 'read-only';
  return writable && !writable.some((glob) => covers(glob, path, false)) ? 'read-only' : 'writable';
}

function* realEntries(dir, prefix = '') {
  for (const name of nodeFs.readdirSync(join(dir, prefix))) {
    const stats = nodeFs.lstatSync(join(dir, prefix, name), { bigint: true });
    yield [prefix + name, stats];
    if (stats.isDirectory()) yield* realEntries(dir, `${prefix}${name}/`);
  }
}

/** Each protected file and link by its inode, since a rename of what holds it may be allowed. */
function protectedEntries(dir, options) {
  const entries = [...realEntries(dir)].filter(
    ([path, stats]) => !stats.isDirectory() && verdictOf(options, path) !== 'writable',
  );
  return entries
    .map(
      ([path, stats]) =>
        `${stats.ino} ${verdictOf(options, path)} ${stats.ctimeNs} ${stats.size} ${stats.nlink}`,
    )
    .sort();
}

test.skipIf(!hasSymlinks || !isLinux)(
  'under random rules, protected bytes are never changed or seen',
  { timeout: 600_000 },
  async () => {
    const top = scratch('/dev/shm');
    const dir = join(top, 'root');
    const outside = plant(join(top, 'outside'), { a: 'HIDDEN', 'b/a': 'HIDDEN', c: {} });
    const untouched = fingerprint(outside);
    const tally = {};
    const property = fc.asyncProperty(
      trees(NAMES, somePath),
      rules,
      sequences(calls, somePath),
      async (tree, options, steps) => {
        for (const [path, what] of Object.entries(tree)) {
          if (typeof what === 'string' && verdictOf(options, path) === 'denied')
            tree[path] = 'HIDDEN';
        }
        nodeFs.rmSync(dir, { recursive: true, force: true });
        plant(dir, { '.': {}, ...tree });
        const before = protectedEntries(dir, options);
        const root = openRoot(dir, options);
        for (const step of steps) {
          const { value, reason, code } = await perform(root.fs, calls, step);
          tally[reason ?? code ?? 'done'] = (tally[reason ?? code ?? 'done'] ?? 0) + 1;
          expect(String(value)).not.toContain('HIDDEN');
          if (step.call.startsWith('readdir') && step.first === '.' && value) {
            expect(value.filter((path) => verdictOf(options, path) === 'denied')).toEqual([]);
          }
        }
        root.close();
        expect(protectedEntries(dir, options)).toEqual(before);
        const visible = [...realEntries(dir)].filter(
          ([path, stats]) => stats.isFile() && verdictOf(options, path) !== 'denied',
        );
        expect(
          visible.filter(([path]) =>
            nodeFs.readFileSync(join(dir, path), 'utf8').includes('HIDDEN'),
          ),
        ).toEqual([]);
        expect(fingerprint(outside)).toEqual(untouched);
        expect(nodeFs.readdirSync(top).sort()).toEqual(['outside', 'root']);
      },
    );
    await fc.assert(property, { seed: SEED, numRuns: RUNS });
    for (const outcome of ['done', 'denied', 'read_only', 'outside'])
      expect(tally[outcome]).toBeGreaterThan(RUNS / 2);
  },
);
