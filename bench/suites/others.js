// The rest of root.fs, as promises and as sync calls, against unguarded node:fs.
import nodeFs from 'node:fs';
import { join } from 'node:path';
import { finished } from 'node:stream/promises';
import { openRoot } from 'rootguard';
import { compare, DISKS, plantTree, scratch, TEN_RULES } from '../measure.js';

/** Each is a list of calls that leaves things as they were. */
function sequencesIn(dir) {
  const [file, link, other] = ['file', 'link', 'other'].map((name) => join(dir, name));
  nodeFs.writeFileSync(file, Buffer.alloc(4096));
  nodeFs.symlinkSync('file', link);
  return {
    lstat: [['lstat', link]],
    readlink: [['readlink', link]],
    realpath: [['realpath', file]],
    statfs: [['statfs', file]],
    chmod: [['chmod', file, 0o644]],
    utimes: [['utimes', file, 1, 1]],
    truncate: [['truncate', file, 4096]],
    'appendFile and unlink': [
      ['appendFile', other, 'line\n'],
      ['unlink', other],
    ],
    'mkdir and rmdir': [
      ['mkdir', other],
      ['rmdir', other],
    ],
    'mkdir -p of what exists': [['mkdir', dir, { recursive: true }]],
    'rename and back': [
      ['rename', file, other],
      ['rename', other, file],
    ],
    'copyFile and rm': [
      ['copyFile', file, other],
      ['rm', other],
    ],
    'symlink and unlink': [
      ['symlink', 'file', other],
      ['unlink', other],
    ],
    'link and unlink': [
      ['link', file, other],
      ['unlink', other],
    ],
  };
}

export default async function* () {
  for (const disk of Object.keys(DISKS)) {
    const dir = scratch(disk);
    const folder = join(dir, 'work/src/part');
    const tree = plantTree(join(dir, 'work/tree'), 2000);
    nodeFs.mkdirSync(folder, { recursive: true });
    const root = openRoot(dir, TEN_RULES);
    const row = (work, using) =>
      compare({
        work: `${work}, ${disk}`,
        ours: using(root.fs),
        peers: { 'node:fs': using(nodeFs) },
        rounds: 5,
        turnMs: 15,
      });

    for (const [name, calls] of Object.entries(sequencesIn(folder))) {
      yield row(`promise ${name}`, (fs) => async () => {
        for (const [call, ...args] of calls) await fs.promises[call](...args);
      });
      if (disk === 'disk') continue;
      yield row(`sync ${name}`, (fs) => () => {
        for (const [call, ...args] of calls) fs[`${call}Sync`](...args);
      });
    }
    const file = join(folder, 'file');
    const room = Buffer.alloc(4096);
    yield row(
      'promise stat of what is missing',
      (fs) => () => fs.promises.stat(`${file}-`).catch(() => {}),
    );
    yield row('existsSync', (fs) => () => fs.existsSync(file));
    yield row('sync open, read and close', (fs) => () => {
      const fd = fs.openSync(file);
      fs.readSync(fd, room);
      fs.closeSync(fd);
    });
    yield row('promise open, read and close', (fs) => async () => {
      const handle = await fs.promises.open(file);
      await handle.read(room, 0, room.length, 0);
      await handle.close();
    });
    yield row('read stream of 4 KB', (fs) => () => finished(fs.createReadStream(file).resume()));
    yield row('promise opendir of 20', (fs) => async () => {
      for await (const _ of await fs.promises.opendir(join(tree, 'pkg-0/lib-0/part-0')));
    });
    if (nodeFs.globSync)
      yield row('sync glob, 2,000 files', (fs) => () => fs.globSync('**/*.js', { cwd: tree }));
    root.close();
  }
}
