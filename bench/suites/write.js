// Atomic writes against write-file-atomic, and how an edit's time grows with its file.
import fs from 'node:fs';
import { dirname, join } from 'node:path';
import { openRoot } from 'rootguard';
import writeFileAtomic from 'write-file-atomic';
import { compare, DISKS, figure, plantTree, scratch, TEN_RULES } from '../measure.js';

const DATA = Buffer.alloc(4096, 'x');
const MB = 1024 * 1024;

// write-file-atomic syncs the file but not its new name, which a power cut can then still lose.
async function writeDurably(path) {
  await writeFileAtomic(path, DATA);
  const directory = await fs.promises.open(dirname(path));
  await directory.sync();
  await directory.close();
}

async function* writes(disk) {
  const dir = scratch(disk);
  const work = plantTree(join(dir, 'work'), 500);
  const names = fs.readdirSync(work, { recursive: true }).filter((name) => name.endsWith('.js'));
  const paths = names.map((name) => join(work, name));
  const at = (i) => paths[i % paths.length];
  const root = openRoot(dir, TEN_RULES);
  const how = { target: disk === 'tmpfs' ? 2 : 1, turnMs: 100 };
  yield compare({
    ...how,
    work: `root.write 4 KB, file and directory synced, ${disk}`,
    ours: (i) => root.write(at(i), DATA),
    peers: { 'write-file-atomic': (i) => writeDurably(at(i)) },
  });
  yield compare({
    ...how,
    work: `root.write 4 KB, nothing synced, ${disk}`,
    ours: (i) => root.write(at(i), DATA, { durable: false }),
    peers: { 'write-file-atomic': (i) => writeFileAtomic(at(i), DATA, { fsync: false }) },
  });
  root.close();
}

const LINE = 'const value = compute(first, second); // an ordinary line\r\n';
const EDITS = {
  'one edit': [LINE, 'the\nend', 'done'],
  'a failing edit with its hint': [LINE, 'const value = compute(third);', 'no_match'],
  'an edit that nearly matches everywhere': [
    'a',
    `${'a'.repeat(5000)}b${'a'.repeat(5000)}`,
    'no_match',
  ],
};

async function* edits() {
  const dir = scratch('tmpfs');
  const root = openRoot(dir);
  for (const [work, [filler, oldText, expected]] of Object.entries(EDITS)) {
    const fastest = {};
    for (const size of [10, 100, 10, 100]) {
      fs.writeFileSync(join(dir, 'a'), Buffer.alloc(size * MB, filler));
      fs.appendFileSync(join(dir, 'a'), 'the\r\nend');
      const started = performance.now();
      const { code = 'done' } = await root
        .edit('a', [{ oldText, newText: '' }])
        .catch((error) => error);
      fastest[size] = Math.min(fastest[size] ?? Infinity, performance.now() - started);
      if (code !== expected) throw new Error(`${work} gave ${code}`);
    }
    yield figure({ work: `${work}, 100 MB`, value: fastest[100], unit: 'ms' });
    yield figure({
      work: '  against 10 MB',
      value: fastest[100] / fastest[10],
      unit: 'times',
      most: 15,
    });
  }
  root.close();
}

export default async function* () {
  for (const disk of Object.keys(DISKS)) yield* writes(disk);
  yield* edits();
}
