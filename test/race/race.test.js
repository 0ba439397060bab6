import nodeFs from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterEach, describe, expect, test, vi } from 'vitest';
import { isLinux, isWindows } from '../support/platform.js';
import { setUp } from '../support/scratch.js';
import { CASES } from './cases.js';
import { arena, fingerprint, race } from './race.js';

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

afterEach(() => vi.unstubAllEnvs());

describe.skipIf(isWindows).each(SETTINGS)('on $backend in $disk', ({ backend, disk }) => {
  const runnable = Object.entries(CASES).filter(([, call]) => !call.skip);
  test.each(runnable)(
    '%s never escapes while its path is being swapped',
    { timeout: 300_000 },
    async (name, call) => {
      vi.stubEnv('ROOTGUARD_BACKEND', backend);
      const place = await arena(disk);
      const { succeeded, refused, leaked } = await race(place, name, call, ROUNDS);
      expect(leaked).toBe(0);
      expect(fingerprint(place.outside)).toEqual(place.before);
      expect(Math.min(succeeded, refused)).toBeGreaterThanOrEqual(ROUNDS / 50);
    },
  );
});

describe.skipIf(isWindows)(
  'the control, which checks with realpath and then uses the path,',
  () => {
    function checked(dir, name) {
      return (_, i) => {
        const [path, ...rest] = CASES[name].args(i);
        if (!nodeFs.realpathSync(join(dir, path)).startsWith(`${dir}/`)) {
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
