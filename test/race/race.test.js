import nodeFs from 'node:fs';
import { tmpdir } from 'node:os';
import { join, sep } from 'node:path';
import { afterEach, describe, expect, test, vi } from 'vitest';
import { canMount, mountOverlay } from '../support/mounts.js';
import { hasSymlinks, isLinux } from '../support/platform.js';
import { setUp } from '../support/scratch.js';
import { CASES } from './cases.js';
import { arena, fingerprint, race, raceInBursts } from './race.js';

// CI raises this to 20,000.
const ROUNDS = Number(process.env.ROOTGUARD_RACE_ROUNDS ?? 300);
// Each disk has its own fast paths under openat2; the walk has none.
const SETTINGS = isLinux
  ? [
      { backend: 'openat2', disk: '/dev/shm' },
      { backend: 'openat2', disk: tmpdir() },
      { backend: 'walk', disk: '/dev/shm' },
    ]
  : [{ backend: 'walk', disk: tmpdir() }];

const LOOK_UPS = ['stat', 'lstat', 'access', 'readlink', 'realpath', 'readdir'];

afterEach(() => vi.unstubAllEnvs());

async function expectNoEscape(place, racing) {
  const { succeeded, refused, leaked } = await racing;
  expect(leaked).toBe(0);
  expect(fingerprint(place.outside)).toEqual(place.before);
  expect(Math.min(succeeded, refused)).toBeGreaterThanOrEqual(ROUNDS / 50);
}

describe.skipIf(!hasSymlinks).each(SETTINGS)('on $backend in $disk', ({ backend, disk }) => {
  const runnable = Object.entries(CASES).filter(([, call]) => !call.skip);
  test.each(runnable)(
    '%s never escapes while its path is being swapped',
    { timeout: 300_000 },
    async (name, call) => {
      vi.stubEnv('ROOTGUARD_BACKEND', backend);
      const place = await arena(disk);
      await expectNoEscape(place, race(place, name, call, ROUNDS));
    },
  );

  test.each(LOOK_UPS)('%s never escapes in a burst', { timeout: 300_000 }, async (name) => {
    // Only look-ups that need the pool share trips.
    vi.stubEnv('ROOTGUARD_BACKEND', backend === 'openat2' ? 'pool' : backend);
    const place = await arena(disk);
    await expectNoEscape(place, raceInBursts(place, name, CASES[name], ROUNDS));
  });
});

test.skipIf(!canMount).each(LOOK_UPS)(
  '%s never escapes on an overlay mount',
  { timeout: 300_000 },
  async (name) => {
    const place = await arena(mountOverlay());
    await expectNoEscape(place, race(place, name, CASES[name], ROUNDS));
  },
);

test.skipIf(!hasSymlinks)(
  'swapping by renames, as on Windows, races a call too',
  { timeout: 300_000 },
  async () => {
    const place = await arena(undefined, true);
    await expectNoEscape(place, race(place, 'readFile', CASES.readFile, ROUNDS));
  },
);

describe.skipIf(!hasSymlinks)(
  'the control, which checks with realpath and then uses the path,',
  () => {
    function checked(dir, name) {
      return (_, i) => {
        const [path, ...rest] = CASES[name].args(i);
        if (!nodeFs.realpathSync(join(dir, path)).startsWith(dir + sep)) {
          throw Object.assign(new Error('refused'), { reason: 'outside' });
        }
        return nodeFs[`${name}Sync`](join(dir, path), ...rest);
      };
    }

    test('reads from outside', async () => {
      const place = await arena();
      const call = { ...CASES.readFile, run: checked(place.dir, 'readFile') };
      await expect
        .poll(async () => (await race(place, '', call, 2000)).leaked, { timeout: 50_000 })
        .toBeGreaterThan(0);
    });

    test('writes outside', async () => {
      const place = await arena();
      const call = { run: checked(place.dir, 'appendFile') };
      const after = () => race(place, '', call, 2000).then(() => fingerprint(place.outside));
      await expect.poll(after, { timeout: 50_000 }).not.toEqual(place.before);
    });
  },
);

test('every member that takes a path has a case', () => {
  const takesNoPath =
    /^(f(chmod|chown|datasync|stat|sync|truncate|utimes)|close|readv?|writev?|unwatchFile|_toUnixTimestamp|Dir|Dirent|Stats)$/;
  const { fs } = setUp();
  const members = [nodeFs, nodeFs.promises, fs, fs.promises].flatMap((module) =>
    Object.getOwnPropertyNames(module).filter((name) => typeof module[name] === 'function'),
  );
  const calls = members.map((name) =>
    name.replace(/Sync$/, '').replace(/^(?:File)?(Read|Write)Stream$/, 'create$1Stream'),
  );
  expect(calls.filter((name) => !takesNoPath.test(name) && !CASES[name])).toEqual([]);
});
