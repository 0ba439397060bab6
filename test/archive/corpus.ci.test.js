// Archives that others made, against GNU tar and unzip. .ci/fetch-archives.sh fetches them.
import fs from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { expect, test } from 'vitest';
import { setUp } from '../support/scratch.js';
import { describeTree, sh, TAR, UNZIP } from './reference.js';

const CACHE =
  process.env.ROOTGUARD_CACHE ?? fileURLToPath(new URL('../../.cache', import.meta.url));
const TOP = join(CACHE, 'archives/files');
const archives = fs
  .readdirSync(TOP, { recursive: true })
  .filter((name) => fs.statSync(join(TOP, name)).isFile());

/** Leaves out the mode bits that the docs say are dropped, and adds those that the owner always has. */
function asDocumented(tree) {
  for (const [name, facts] of Object.entries(tree)) {
    const [type, mode, ...rest] = facts.split(' ');
    const kept =
      (Number.parseInt(mode, 8) & 0o777 & ~process.umask()) | (type === 'd' ? 0o700 : 0o400);
    if (type !== 'l') tree[name] = [type, kept.toString(8), ...rest].join(' ');
  }
  return tree;
}

test('there are at least 150, in every compression', () => {
  expect(archives.length).toBeGreaterThanOrEqual(150);
  const endings = new Set(archives.map((name) => name.split('.').at(-1)));
  expect([...endings]).toEqual(expect.arrayContaining(['gz', 'bz2', 'xz', 'zst', 'jar', 'whl']));
});

test.each(archives)('%s', { timeout: 120_000 }, async (name) => {
  const path = join(TOP, name);
  const { root, dir } = setUp({ theirs: {} });
  sh(/\.(tar\.\w+|tgz)$/.test(name) ? TAR : UNZIP, join(dir, 'theirs'), path);
  const theirs = asDocumented(describeTree(join(dir, 'theirs')));
  const extract = (options) => root.extract(fs.createReadStream(path), 'ours', options);

  const { skipped = [] } = await extract().catch((error) => {
    expect(error.message).toMatch(/is a link to .* which leads outside the destination/);
    return extract({ unsafe: 'skip' });
  });
  for (const entry of skipped) {
    const link = entry.replace(/^\.\//, '');
    const leadsTo = String(sh('realpath -m "$1"', join(dir, 'theirs'), link));
    expect([theirs[link][0], leadsTo.startsWith(join(dir, 'theirs'))]).toEqual(['l', false]);
    delete theirs[link];
  }
  if (skipped.length > 0) console.log(`${name}: refused for the links ${skipped.join(', ')}`);
  expect(describeTree(join(dir, 'ours'))).toEqual(theirs);
});
