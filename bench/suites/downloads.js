// Reading a delivered file of 1 GB: a range against the whole, and the whole against node:fs.
import { createHash, randomBytes } from 'node:crypto';
import fs from 'node:fs';
import { join } from 'node:path';
import { openWorkspaces } from 'rootguard';
import { compare, scratch } from '../measure.js';

const SIZE = 1e9;

async function drain(chunks, hash) {
  for await (const chunk of chunks) hash?.update(chunk);
}

export default async function* () {
  const workspaces = openWorkspaces({ dir: scratch('tmpfs') });
  const { artifacts } = await workspaces.run({ outputs: { video: {} } }, (ws) => {
    const piece = randomBytes(SIZE / 100);
    for (let i = 0; i < 100; i++) fs.appendFileSync(join(ws.path, 'outputs/video'), piece);
    return ws.deliver();
  });
  const [{ ref, url }] = artifacts;
  async function serve(headers) {
    await drain((await workspaces.serve(ref, new Request('http://localhost/', { headers }))).body);
  }
  yield compare({
    work: 'serve the last 100 bytes of a 1 GB artifact, tmpfs',
    target: 100,
    rounds: 3,
    ours: () => serve({ range: 'bytes=-100' }),
    peers: { 'serve of the whole': () => serve() },
  });
  const plain = () => fs.createReadStream(new URL(url), { highWaterMark: 2 ** 20 });
  yield compare({
    work: 'stream a 1 GB artifact with its bytes checked, tmpfs',
    rounds: 3,
    ours: () => drain(workspaces.stream(ref)),
    peers: { 'node:fs and SHA-256': () => drain(plain(), createHash('sha256')) },
  });
}
