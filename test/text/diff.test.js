import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { unifiedDiff } from '../../src/text/diff.ts';
import { isWindows } from '../support/platform.js';
import { scratch } from '../support/scratch.js';

const LINK = 0o120000;
const unit = fc.constantFrom('a', 'b\n', '\n', '\r\n', '\xe9', '\xc3\xa9', '-- ');
const text = fc.string({ unit }).map((made) => Buffer.from(made, 'latin1'));
const noise = fc.uint8Array({ maxLength: 300, size: 'max' }).map((made) => Buffer.from(made));
const entry = fc.oneof(
  fc.constant(null),
  fc.record({ mode: fc.constant(LINK), bytes: text.filter(({ length }) => length > 0) }),
  ...[text, noise, fc.constantFrom(Buffer.alloc(0), Buffer.from('same\0'))].map((bytes) =>
    fc.record({ mode: fc.constantFrom(0o100644, 0o100755), bytes }),
  ),
);
const name = fc.constantFrom('f', 'a b', ' b/c ', 'é', 'q"', 'b\\', 'n\n', 't\t', 'e\x1b');

function entryAt(path) {
  const stats = fs.lstatSync(path, { throwIfNoEntry: false });
  if (stats?.isSymbolicLink()) return { mode: LINK, bytes: fs.readlinkSync(path, 'buffer') };
  return stats
    ? { mode: stats.mode & 0o100 ? 0o100755 : 0o100644, bytes: fs.readFileSync(path) }
    : null;
}

test.skipIf(isWindows).each(['sha1', 'sha256'])(
  'git apply takes any change, under %s',
  (format) => {
    const cwd = scratch();
    execFileSync('git', ['init', '-q', `--object-format=${format}`], { cwd });
    const cases = fc.sample(fc.tuple(name, entry, entry), { seed: 12, numRuns: 300 });
    let patch = '';
    for (const [i, [name, before, after]] of cases.entries()) {
      const path = join(cwd, i + name);
      fs.mkdirSync(join(path, '..'), { recursive: true });
      if (before?.mode === LINK) fs.symlinkSync(before.bytes, path);
      else if (before) fs.writeFileSync(path, before.bytes, { mode: before.mode });
      const modes = { before: before?.mode, after: after?.mode };
      patch += unifiedDiff(i + name, before?.bytes ?? null, after?.bytes ?? null, modes, format);
    }
    execFileSync('git', ['apply', '--whitespace=nowarn'], { cwd, input: patch });
    const found = cases.map(([name], i) => entryAt(join(cwd, i + name)));
    expect(found).toEqual(cases.map(([, , after]) => after));
  },
);

test('names are quoted as git quotes them', () => {
  expect(unifiedDiff('\t"\\\x01\udcff', null, Buffer.alloc(0))).toBe(
    String.raw`diff --git "a/\t\"\\\001\377" "b/\t\"\\\001\377"${'\nnew file mode 100644\n'}`,
  );
});
