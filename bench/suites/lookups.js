// Calls as real programs make them: stat many at once, often in vain and through links, and whole
// trees. Each runs on the plain disk and on a container's overlay.
import nodeFs from 'node:fs';
import { join } from 'node:path';
import { openRoot } from 'rootguard';
import { compare, plantTree, TEN_RULES } from '../measure.js';
import { onEachDisk } from '../projects.js';

const AT_ONCE = 64;
// Many names, so that nothing is gained by remembering one.
const FILES = 512;

const TREE_FILES = 20_000;
const RECURSIVE = { recursive: true };

const home = (i) => `.pnpm/package-${i % 32}@1.0.0/node_modules/package-${i % 32}`;
const PATHS = {
  found: (i) => `${home(i)}/lib/file-${i}.js`,
  missing: (i) => `${home(i)}/lib/file-${i}.ts`,
  'through a link': (i) => `package-${i % 32}/lib/file-${i}.js`,
};
const TARGETS = {
  found: { many: 1.2, one: 2, sync: 0.5 },
  missing: { many: 1.2 },
  'through a link': { many: 0.8, sync: 0.35 },
};

function plant(top) {
  plantTree(join(top, 'work/tree'), TREE_FILES);
  const modules = join(top, 'work/node_modules');
  for (let i = 0; i < FILES; i++) {
    nodeFs.mkdirSync(join(modules, home(i), 'lib'), { recursive: true });
    nodeFs.writeFileSync(join(modules, PATHS.found(i)), '');
    if (i < 32) nodeFs.symlinkSync(home(i), join(modules, `package-${i}`));
  }
}

const MAY_BE_MISSING = { throwIfNoEntry: false };
const ignore = () => {};

function formsOf(paths) {
  const at = (i) => paths[i % FILES];
  const many = (stat) => (i) =>
    Promise.all(Array.from({ length: AT_ONCE }, (_, j) => stat(at(i * AT_ONCE + j))));
  return [
    [
      'many',
      `${AT_ONCE} promise stats at once`,
      (fs) => many((path) => fs.promises.stat(path).catch(ignore)),
    ],
    [
      'many',
      `${AT_ONCE} callback stats at once`,
      (fs) => many((path) => new Promise((done) => fs.stat(path, done))),
    ],
    ['one', 'one awaited stat', (fs) => (i) => fs.promises.stat(at(i)).catch(ignore)],
    ['sync', 'statSync', (fs) => (i) => fs.statSync(at(i), MAY_BE_MISSING)],
  ];
}

async function* treeRows({ fs, path }, disk) {
  const [tree, copy] = [join(path, 'work/tree'), join(path, 'work/copy')];
  const row = (name, on, more) =>
    compare({
      work: `recursive ${name}, 20,000 files, ${disk}`,
      target: 1.5,
      ours: () => fs.promises[name](on, RECURSIVE),
      peers: {
        [`${name}Sync`]: () => nodeFs[`${name}Sync`](on, RECURSIVE),
        [`promises.${name}`]: () => nodeFs.promises[name](on, RECURSIVE),
      },
      ...more,
    });
  yield row('readdir', tree);
  yield row('rm', copy, { before: () => fs.cpSync(tree, copy, RECURSIVE), rounds: 3 });
}

export default async function* () {
  for await (const [disk, top] of onEachDisk(plant)) {
    const root = openRoot(top, TEN_RULES);
    for (const [what, pathOf] of Object.entries(PATHS)) {
      const paths = Array.from({ length: FILES }, (_, i) =>
        join(top, 'work/node_modules', pathOf(i)),
      );
      for (const [form, label, using] of formsOf(paths)) {
        yield compare({
          work: `${label}, ${what}, ${disk}`,
          target: TARGETS[what][form],
          ours: using(root.fs),
          peers: { 'node:fs': using(nodeFs) },
        });
      }
    }
    yield* treeRows(root, disk);
    root.close();
  }
}
