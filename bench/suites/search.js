// search_text against ripgrep, in a repository of real code: the files of this project's node_modules.

import { execFile, execFileSync, spawnSync } from 'node:child_process';
import fs from 'node:fs';
import { join } from 'node:path';
import { openRoot } from 'rootguard';
import { createTools } from 'rootguard/tools';
import { compare, figure, median, scratch } from '../measure.js';
import { GITIGNORE, longestStall, plantPart, sources, TRACKED } from '../repository.js';

const SEARCHES = [
  ['a literal', { pattern: 'process.allowedNodeEnvironmentFlags', literal: true }, 1],
  [
    'a literal in any case',
    { pattern: 'maxListenersExceeded', literal: true, ignoreCase: true },
    1,
  ],
  ['a pattern', { pattern: String.raw`class \w+Timeout\w* extends` }, 0.5],
  ['a pattern of alternatives', { pattern: String.raw`\b(?:SIGWINCH|SIGTTOU)\b` }, 0.5],
  ['a pattern with no word in it', { pattern: String.raw`^\s+[A-Z]{30}` }, 0.5],
];

function ripgrep(cwd, { pattern, literal, ignoreCase }) {
  const flags = ['--no-config', '--hidden', '-g', '!.git', '-n', '--max-columns', '400'];
  const args = [...flags, ...(literal ? ['-F'] : []), ...(ignoreCase ? ['-i'] : []), pattern, '.'];
  return new Promise((resolve, reject) =>
    // The exit code 1 means that nothing matched.
    execFile('rg', args, { cwd }, (error, found) =>
      error && error.code !== 1 ? reject(error) : resolve(found),
    ),
  );
}

const placesIn = (found) =>
  (found.match(/^[^:\n[]+:\d+:/gm) ?? [])
    .map((place) => place.replace(/^\.\//, ''))
    .sort()
    .join();

export default async function* () {
  if (spawnSync('rg', ['--version']).error) throw new Error('This suite needs ripgrep (rg).');
  const dir = scratch('disk');
  execFileSync('git', ['init', '-q'], { cwd: dir });
  fs.writeFileSync(join(dir, '.gitignore'), `${GITIGNORE.join('\n')}\n`);
  const paths = sources();
  const root = openRoot(dir);
  const { execute } = createTools(root, { cwd: '.' }).find(({ name }) => name === 'search_text');

  let planted = 0;
  for (const parts of process.env.ROOTGUARD_BENCH_SMALL ? [1] : [1, 10]) {
    for (; planted < parts; planted++) plantPart(join(dir, `part-${planted}`), paths);
    execFileSync('sync', ['-f', dir]);
    const bytes = paths.reduce((sum, path) => sum + fs.statSync(join(dir, 'part-0', path)).size, 0);
    const size = `${(parts * TRACKED).toLocaleString('en')} files, ${Math.round((parts * bytes) / 1e6)} MB`;
    const stalls = [];
    for (const [what, input, target] of SEARCHES) {
      if (placesIn(await execute(input)) !== placesIn(await ripgrep(dir, input)))
        throw new Error(`search_text and ripgrep find different lines for ${what}.`);
      const times = [];
      for (let i = 0; i < 3; i++) times.push(await longestStall(() => execute(input)));
      stalls.push(median(times));
      yield compare({
        work: `search_text, ${what}, ${size}`,
        target,
        rounds: parts === 1 ? 9 : 3,
        ours: () => execute(input),
        peers: { ripgrep: () => ripgrep(dir, input) },
      });
    }
    yield figure({
      work: `longest stall in search_text, ${size}`,
      value: Math.max(...stalls),
      unit: 'ms',
      most: 25,
    });
  }
  root.close();
}
