import { expect, test } from 'vitest';
import { onEachBackend, project, sh } from './set-up.js';

onEachBackend('rootguard wrap', () => {
  test('keeps the run, which diff, --continue, undo, log and apply then find', async () => {
    const { rootguard, json, read } = project();
    const script = `echo new >a.txt && git commit -qam mine && mkdir dist && touch dist/x &&
      echo remembered >~/note; cat private/key; curl -s http://unlisted.test >/dev/null`;
    expect(await json('wrap', '--deny', '/private', ...sh(script))).toMatchObject({
      code: 0,
      result: {
        files: [{ path: 'a.txt', status: 'modified' }],
        ignored: [expect.stringMatching(/^dist/)],
        refusedHosts: ['unlisted.test'],
      },
    });
    expect(read('a.txt')).toBe('old\n');
    expect((await rootguard('diff')).stdout).toContain('-old\n+new\n');

    const second = sh('git log -1 --format=%s; cat ~/note private/key; rm a.txt; exit 7');
    expect(await rootguard('wrap', '--continue', '--apply', ...second)).toMatchObject({
      code: 7,
      stdout: 'mine\nremembered\n',
      stderr: expect.stringContaining('Nothing was applied, because the command failed'),
    });
    expect((await rootguard('undo')).code).toBe(0);
    expect((await rootguard('log')).stdout).toContain('unlisted.test');
    expect((await rootguard('apply')).code).toBe(0);
    expect(read('a.txt')).toBe('new\n');
  });
});
