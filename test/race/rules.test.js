// Races that the caller runs against itself, with nothing but the root's own calls.
import nodeFs from 'node:fs';
import { join } from 'node:path';
import { afterEach, describe, expect, test, vi } from 'vitest';
import { setUp } from '../support/scratch.js';

const ROUNDS = Number(process.env.ROOTGUARD_RACE_ROUNDS ?? 1000);

afterEach(() => vi.unstubAllEnvs());

describe.each(['pool', 'walk'])('on %s', { timeout: 300_000 }, (backend) => {
  test('unlinking a hard link while opening it never lets the other name be written', async () => {
    vi.stubEnv('ROOTGUARD_BACKEND', backend);
    const { fs, dir, outside } = setUp();
    const secret = join(outside, 'secret.txt');
    const reasons = new Set();
    for (let i = 0; i < ROUNDS; i++) {
      nodeFs.linkSync(secret, join(dir, 'a'));
      const change =
        i % 2
          ? fs.promises.writeFile('a', 'changed', { flag: 'r+' })
          : fs.promises.chmod('a', 0o777);
      for (let spin = 0; spin < (i % 64) * 200; spin++);
      fs.unlinkSync('a');
      reasons.add(await change.catch((error) => error.reason ?? error.code));
    }
    expect(nodeFs.readFileSync(secret, 'utf8')).toBe('SECRET');
    expect(nodeFs.statSync(secret).mode & 0o111).toBe(0);
    expect([...reasons].filter((reason) => reason !== 'hard_link' && reason !== 'ENOENT')).toEqual(
      [],
    );
  });

  test('a directory cannot slip into the rename of a file onto a protected name', async () => {
    vi.stubEnv('ROOTGUARD_BACKEND', backend);
    const { fs, dir } = setUp({ 'evil/hooks/run': '' }, { deny: ['.git/hooks'] });
    for (let i = 0; i < ROUNDS; i++) {
      fs.writeFileSync('x', '');
      const moving = fs.promises.rename('x', '.git').catch(() => {});
      for (let spin = 0; spin < (i % 64) * 200; spin++);
      fs.rmSync('x', { force: true });
      fs.renameSync('evil', 'x');
      await moving;
      expect(nodeFs.existsSync(join(dir, '.git/hooks'))).toBe(false);
      fs.renameSync('x', 'evil');
      fs.rmSync('.git', { force: true });
    }
  });
});
