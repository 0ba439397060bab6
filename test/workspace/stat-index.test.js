// The index must notice every edit, and save the reading of everything else.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, onTestFinished, test } from 'vitest';
import { hasSandbox } from '../sandbox/running.js';
import { isLinux } from '../support/platform.js';
import { plant, scratch } from '../support/scratch.js';
import { setUp } from './set-up.js';

const PYTHON = '/usr/bin/python3';
const DISKS = [['the default disk', undefined], ...(isLinux ? [['tmpfs', '/dev/shm']] : [])];
// It reads first, after which tmpfs lets it write without a fault.
const MAPPER = `
import mmap, sys
with open(sys.argv[1], 'r+b') as file: view = mmap.mmap(file.fileno(), 0)
view[0]
for line in sys.stdin:
    view[:1] = line[:1].encode()
    print(flush=True)`;

async function withFile(parent, tree = {}) {
  const place = setUp({ dir: join(scratch(parent), 'agent') });
  const from = plant(scratch(), { file: '0\n', ...tree });
  const ws = await place.create({ inputs: { repo: { from, editable: true } } });
  const file = join(ws.path, 'work/repo/file');
  await settle(ws);
  return { ...place, ws, file };
}

/** Lets the index come to trust all that is there. */
async function settle(ws) {
  await sleep(40);
  await ws.changes('repo');
}

async function expectEachSeen(ws, file, write, pause) {
  const refs = new Map();
  for (const digit of '123') {
    await write(digit);
    await pause?.();
    expect((await ws.changes('repo')).diff).toContain(`+${digit}\n`);
    refs.set(digit, (await ws.checkpoint()).ref);
  }
  for (const [digit, ref] of refs) {
    await ws.restore(ref);
    expect(fs.readFileSync(file, 'utf8')).toBe(`${digit}\n`);
  }
}

function writerOf(child) {
  onTestFinished(() => child.kill('SIGKILL'));
  return (digit) => {
    child.stdin.write(`${digit}\n`);
    return once(child.stdout, 'data');
  };
}

describe.each(DISKS)('on %s', (_, parent) => {
  test.each([
    ['at once', undefined],
    ['after a while', () => sleep(40)],
  ])('an edit that keeps the size and the time is seen %s', async (_, pause) => {
    const { ws, file } = await withFile(parent);
    function write(digit) {
      fs.writeFileSync(file, `${digit}\n`);
      fs.utimesSync(file, 1000, 1000);
    }
    await expectEachSeen(ws, file, write, pause);
  });

  test.skipIf(!hasSandbox || !fs.existsSync(PYTHON))(
    "a command's writes through a memory map are seen",
    async () => {
      const { ws, file } = await withFile(parent);
      const write = writerOf(ws.spawn(PYTHON, ['-c', MAPPER, 'work/repo/file']));
      await expectEachSeen(ws, file, write, () => sleep(40));
    },
  );
});

const EXT4_XFS_BTRFS = [0xef53, 0x58465342, 0x9123683e];

test.skipIf(!isLinux || !fs.existsSync(PYTHON))(
  "on ext4, xfs and btrfs, any process's memory map is seen",
  async ({ skip }) => {
    const { ws, file } = await withFile();
    skip(!EXT4_XFS_BTRFS.includes(fs.statfsSync(file).type));
    await expectEachSeen(ws, file, writerOf(spawn(PYTHON, ['-c', MAPPER, file])), () => sleep(40));
  },
);

test.skipIf(!isLinux)(
  'a turn reads only what changed, in a later process too',
  async ({ skip }) => {
    const size = 8 * 2 ** 20;
    const { ws, file, resume } = await withFile(undefined, { large: Buffer.alloc(size, 'x') });
    skip(!EXT4_XFS_BTRFS.includes(fs.statfsSync(file).type));
    const bytesRead = () =>
      Number(/rchar: (\d+)/.exec(fs.readFileSync('/proc/self/io', 'utf8'))[1]);
    const { ref } = await ws.checkpoint();
    await ws.close();
    async function readByTurn() {
      const before = bytesRead();
      const again = await resume(ws.id);
      fs.writeFileSync(file, '1\n');
      expect((await again.changes('repo')).files).toEqual([{ path: 'file', status: 'modified' }]);
      await again.checkpoint();
      await again.restore(ref);
      await again.close();
      return bytesRead() - before;
    }
    expect(await readByTurn()).toBeLessThan(size);
    fs.rmSync(join(ws.path, '.rootguard/index'));
    expect(await readByTurn()).toBeGreaterThan(2 * size);
  },
);
