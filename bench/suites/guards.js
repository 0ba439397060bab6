// Against @openclaw/fs-safe with its native part, which needs a newer Node than rootguard does.
import nodeFs from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { openRoot } from 'rootguard';
import { compare, DISKS, plantTree, scratch, TEN_RULES } from '../measure.js';
import { peerPath } from '../peers.js';

const PEER = '@openclaw/fs-safe';
const DATA = Buffer.alloc(4096, 'x');

async function loadPeer() {
  const peer = await import(pathToFileURL(peerPath(PEER, '0.28.2')));
  peer.configureFsSafeNative({ mode: 'require' });
  return peer;
}

export default async function* () {
  if (Number.parseInt(process.versions.node, 10) < 26) return console.log('  needs Node 26');
  const peer = await loadPeer();
  for (const disk of Object.keys(DISKS)) {
    const dir = scratch(disk);
    const names = nodeFs.readdirSync(plantTree(join(dir, 'work'), 500), { recursive: true });
    const paths = names.filter((name) => name.endsWith('.js')).map((name) => `work/${name}`);
    for (const path of paths) nodeFs.writeFileSync(join(dir, path), DATA);
    const at = (i) => paths[i % paths.length];
    const [root, theirs] = [openRoot(dir, TEN_RULES), await peer.root(dir)];
    const row = (work, target, ours, their) =>
      compare({ work: `${work}, ${disk}`, target, ours, peers: { 'fs-safe': their }, turnMs: 60 });

    const read = (i) => theirs.readBytes(at(i));
    yield row('promise readFile 4 KB', 20, (i) => root.fs.promises.readFile(at(i)), read);
    yield row('root.read 4 KB, which also hashes', 20, (i) => root.read(at(i)), read);
    yield row(
      'promise stat',
      2,
      (i) => root.fs.promises.stat(at(i)),
      (i) => theirs.stat(at(i)),
    );
    for (const durable of [true, false]) {
      yield row(
        `atomic write 4 KB, ${durable ? 'synced' : 'not synced'}`,
        2,
        (i) => root.write(at(i), DATA, { durable }),
        (i) => theirs.write(at(i), DATA, { durable }),
      );
    }
    root.close();
  }
}
