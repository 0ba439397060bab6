// Recursive readdir, cp and rm, against the faster of node:fs's two forms.
import nodeFs from 'node:fs';
import { join } from 'node:path';
import { fdir } from 'fdir';
import { openRoot } from 'rootguard';
import { compare, plantTree, scratch, TEN_RULES } from '../measure.js';

const NODE = Number.parseInt(process.versions.node, 10);
const recursive = { recursive: true };

export default async function* () {
  for (const [disk, count] of [
    ['tmpfs', 20_000],
    ['tmpfs', 200],
    ['disk', 20_000],
  ]) {
    const dir = scratch(disk);
    const [tree, copy] = [plantTree(join(dir, 'work/tree'), count), join(dir, 'work/copy')];
    const root = openRoot(dir, TEN_RULES);
    const size = `${count.toLocaleString('en')} files, ${disk}`;
    const isHeadline = count === 20_000;
    const rounds = disk === 'disk' ? 3 : 5;

    const crawler = () => new fdir().withRelativePaths().withDirs().crawl(tree);
    const listers = {
      readdirSync: () => nodeFs.readdirSync(tree, recursive),
      'promises.readdir': () => nodeFs.promises.readdir(tree, recursive),
      'fdir, sync': () => crawler().sync(),
      'fdir, async': () => crawler().withPromise(),
    };
    const copiers = {
      cpSync: () => nodeFs.cpSync(tree, copy, recursive),
      // Ten times slower than cpSync on a large tree, and so not worth the wait there.
      ...(!isHeadline && { 'promises.cp': () => nodeFs.promises.cp(tree, copy, recursive) }),
    };
    const removers = {
      rmSync: () => nodeFs.rmSync(copy, recursive),
      'promises.rm': () => nodeFs.promises.rm(copy, recursive),
    };

    for (const form of disk === 'tmpfs' ? ['promise', 'sync'] : ['promise']) {
      const ours = (name) => (form === 'sync' ? root.fs[`${name}Sync`] : root.fs.promises[name]);
      const target = isHeadline && disk === 'tmpfs' ? 2 : undefined;
      yield compare({
        work: `${form} recursive readdir, ${size}`,
        target: isHeadline ? (NODE >= 26 ? 1.5 : 2) : undefined,
        ours: () => ours('readdir')(tree, recursive),
        peers: listers,
        rounds: 7,
      });
      const clear = () => root.fs.rmSync(copy, { recursive: true, force: true });
      yield compare({
        work: `${form} cp, ${size}`,
        target,
        rounds,
        before: clear,
        ours: () => ours('cp')(tree, copy, recursive),
        peers: copiers,
      });
      clear();
      const fill = () => root.fs.cpSync(tree, copy, recursive);
      yield compare({
        work: `${form} rm, ${size}`,
        target,
        rounds,
        before: fill,
        ours: () => ours('rm')(copy, recursive),
        peers: removers,
      });
    }
    root.close();
  }
}
