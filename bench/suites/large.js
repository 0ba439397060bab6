// Files and streams of 100 MB, against unguarded node:fs.
import nodeFs from 'node:fs';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { finished, pipeline } from 'node:stream/promises';
import { openRoot } from 'rootguard';
import { compare, DISKS, scratch, TEN_RULES } from '../measure.js';

const DATA = Buffer.alloc(100e6, 'some text\n');
const PIECE = 65536;

function* pieces() {
  for (let at = 0; at < DATA.length; at += PIECE) yield DATA.subarray(at, at + PIECE);
}

export default async function* () {
  for (const disk of Object.keys(DISKS)) {
    const dir = scratch(disk);
    nodeFs.mkdirSync(join(dir, 'work'));
    const [file, out] = [join(dir, 'work/large'), join(dir, 'work/out')];
    nodeFs.writeFileSync(file, DATA, { flush: true });
    const root = openRoot(dir, TEN_RULES);
    const calls = {
      'promise readFile': (fs) => fs.promises.readFile(file),
      'sync readFile': (fs) => fs.readFileSync(file),
      'promise writeFile': (fs) => fs.promises.writeFile(out, DATA),
      'sync writeFile': (fs) => fs.writeFileSync(out, DATA),
      'promise copyFile': (fs) => fs.promises.copyFile(file, out),
      'read stream': (fs) => finished(fs.createReadStream(file).resume()),
      'write stream': (fs) => pipeline(Readable.from(pieces()), fs.createWriteStream(out)),
    };
    for (const [name, call] of Object.entries(calls)) {
      yield compare({
        work: `${name} 100 MB, ${disk}`,
        target: 0.95,
        before: () => nodeFs.rmSync(out, { force: true }),
        ours: () => call(root.fs),
        peers: { 'node:fs': () => call(nodeFs) },
      });
    }
    root.close();
  }
}
