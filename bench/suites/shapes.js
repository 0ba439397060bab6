// The same calls in other shapes: without rules, shallow, deep, through links, 64 at once, and on
// the walk back end.
import nodeFs from 'node:fs';
import { dirname, join } from 'node:path';
import { openRoot } from 'rootguard';
import { compare, DISKS, scratch, TEN_RULES } from '../measure.js';

const DATA = Buffer.alloc(4096, 'x');
const COUNT = 128;

/** Makes COUNT files, and gives their paths as `shown` spells them. */
function plantFiles(dir, real, shown = real) {
  return Array.from({ length: COUNT }, (_, i) => {
    nodeFs.mkdirSync(dirname(join(dir, real(i))), { recursive: true });
    nodeFs.writeFileSync(join(dir, real(i)), DATA);
    return join(dir, shown(i));
  });
}

function plantPnpm(dir) {
  const store = (i) => `.pnpm/package-${i}@1.0.0/node_modules/package-${i}`;
  const paths = plantFiles(
    dir,
    (i) => `work/node_modules/${store(i)}/lib/index.js`,
    (i) => `work/node_modules/package-${i}/lib/index.js`,
  );
  for (let i = 0; i < COUNT; i++)
    nodeFs.symlinkSync(store(i), join(dir, `work/node_modules/package-${i}`));
  return paths;
}

function openOn(backend, dir) {
  const before = process.env.ROOTGUARD_BACKEND ?? '';
  process.env.ROOTGUARD_BACKEND = backend;
  const root = openRoot(dir, TEN_RULES);
  process.env.ROOTGUARD_BACKEND = before;
  return root;
}

const one =
  (name, paths, ...rest) =>
  (fs) =>
  (i) =>
    fs.promises[name](paths[i % COUNT], ...rest);
const sync =
  (name, paths, ...rest) =>
  (fs) =>
  (i) =>
    fs[`${name}Sync`](paths[i % COUNT], ...rest);
const many =
  (name, paths, ...rest) =>
  (fs) =>
  () =>
    Promise.all(paths.slice(0, 64).map((path) => fs.promises[name](path, ...rest)));

export default async function* () {
  for (const disk of Object.keys(DISKS)) {
    const dir = scratch(disk);
    const usual = plantFiles(dir, (i) => `work/src/part-${i % 16}/file-${i}.txt`);
    const folders = usual.map(dirname);
    const shallow = plantFiles(dir, (i) => `file-${i}.txt`);
    const deep = plantFiles(dir, (i) => `work/${'level/'.repeat(18)}file-${i}.txt`);
    const linked = plantPnpm(dir);
    const [root, free, walk, pool] = [
      openRoot(dir, TEN_RULES),
      openRoot(dir),
      openOn('walk', dir),
      openOn('pool', dir),
    ];

    const againstNode = (work, using, on = root) =>
      compare({
        work: `${work}, ${disk}`,
        ours: using(on.fs),
        peers: { 'node:fs': using(nodeFs) },
        rounds: 7,
      });
    for (const name of ['readFile', 'stat']) {
      yield againstNode(`promise ${name}, no rules`, one(name, usual), free);
      yield againstNode(`promise ${name}, depth 1`, one(name, shallow));
      yield againstNode(`promise ${name}, depth 20`, one(name, deep));
      yield againstNode(`promise ${name}, through a pnpm link`, one(name, linked));
      yield againstNode(`sync ${name}, through a pnpm link`, sync(name, linked));
      yield againstNode(`promise ${name}, 64 at once`, many(name, usual));
    }
    yield againstNode('promise readdir, 64 at once', many('readdir', folders));
    yield againstNode('promise writeFile, 64 at once', many('writeFile', usual, DATA));

    for (const [name, paths, ...rest] of [
      ['readFile', usual],
      ['stat', usual],
      ['access', usual],
      ['readdir', folders],
      ['writeFile', usual, DATA],
    ]) {
      const using = one(name, paths, ...rest);
      yield compare({
        work: `walk back end, promise ${name}, depth 4, ${disk}`,
        target: 0.5,
        ours: using(walk.fs),
        peers: { 'openat2 on the pool': using(pool.fs) },
        rounds: 7,
      });
    }
    for (const each of [root, free, walk, pool]) each.close();
  }
}
