// Single-file calls, against unguarded node:fs.
import nodeFs from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { openRoot } from 'rootguard';
import { compare, DISKS, scratch, TEN_RULES } from '../measure.js';

const DATA = Buffer.alloc(4096, 'x');
// Many names, so that nothing is gained by remembering one.
const FILES = 500;

function plantFiles(dir) {
  return Array.from({ length: FILES }, (_, i) => {
    const folder = `work/src/part-${i % 50}`;
    nodeFs.mkdirSync(join(dir, folder), { recursive: true });
    nodeFs.writeFileSync(join(dir, folder, `file-${i}.txt`), DATA);
    return { folder, file: `${folder}/file-${i}.txt` };
  });
}

const CALLS = [
  { name: 'readFile', label: 'readFile 4 KB', async: 4, sync: 0.9 },
  { name: 'readFile', label: 'readFile 4 KB as text', argument: 'utf8', async: 4, sync: 0.9 },
  { name: 'stat', async: 2, sync: 0.6 },
  { name: 'access', async: 2, sync: 0.9 },
  { name: 'readdir', label: 'readdir of 10', on: 'folder', async: 2, sync: 0.9 },
  { name: 'writeFile', label: 'writeFile 4 KB', argument: DATA, async: 2, sync: 0.9 },
];

const FORMS = {
  promise: (fs, name) => fs.promises[name],
  callback: (fs, name) => promisify(fs[name]),
  sync: (fs, name) => fs[`${name}Sync`],
};

export default async function* () {
  for (const disk of Object.keys(DISKS)) {
    const dir = scratch(disk);
    const entries = plantFiles(dir);
    const root = openRoot(dir, TEN_RULES);
    for (const [form, pick] of Object.entries(FORMS)) {
      for (const call of CALLS) {
        const paths = entries.map((entry) => join(dir, entry[call.on ?? 'file']));
        const using = (fs) => {
          const run = pick(fs, call.name);
          return (i) => run(paths[i % FILES], call.argument);
        };
        const hasTarget = form === 'sync' || disk === 'tmpfs' || call.name !== 'writeFile';
        yield compare({
          work: `${form} ${call.label ?? call.name}, ${disk}`,
          target: hasTarget ? call[form === 'sync' ? 'sync' : 'async'] : undefined,
          ours: using(root.fs),
          peers: { 'node:fs': using(nodeFs) },
        });
      }
    }
    root.close();
  }
}
