import fs from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { startRun, trying } from '../sandbox/running.js';
import { failureOf, plant, snapshot } from '../support/scratch.js';
import { onEachBackend } from './set-up.js';

onEachBackend("a verifier's commands", () => {
  test('see just the staged outputs, and cannot change them or the run', async () => {
    const { ws, dir } = await startRun({ 'a.txt': 'old' }, { outputs: { a: {} }, deny: ['*.key'] });
    plant(dir, { 'outputs/a': 'staged', 'outputs/extra': '', 'work/my.key': 'SECRET' });
    const results = [];
    await ws.deliver({
      async verify(_, { exec }) {
        fs.writeFileSync(join(dir, 'outputs/a'), 'later');
        const attempts = ['echo x >outputs/a', 'touch outputs/b', 'echo x >inputs/order.json'];
        attempts.push('cat work/my.key', `cat ${dir}/work/my.key`, `cat ${dir}/outputs/extra`);
        results.push(await exec('find outputs -type f; cat outputs/a inputs/order.json'));
        results.push(await exec(`${trying(attempts)}; echo x >${dir}/work/repo/a.txt`));
      },
    });
    expect(results.map(({ stdout }) => stdout)).toEqual([
      'outputs/a\nstaged{"total":12}',
      'done\n',
    ]);
    expect(snapshot(join(dir, 'work/repo'))).toEqual({ 'a.txt': 'old' });
  });

  test("may write in work/, and that is no change of the agent's", async () => {
    const { ws, dir, top } = await startRun({ 'a.txt': 'old\n', 'b.txt': '' });
    plant(dir, { 'work/repo/a.txt': 'agent\n' });
    const before = await ws.changes('repo');
    const script = 'cat a.txt && mkdir .cache && echo 1 >.cache/x && echo x >>a.txt && rm b.txt';
    let output;
    const verify = async (_, { sandbox }) => {
      const shell = await sandbox();
      output = await shell.exec(`${script} && cat .cache/x`, { cwd: 'work/repo' });
      await shell.exec('sleep 50 &');
      return false;
    };
    expect((await failureOf(() => ws.deliver({ verify }))).code).toBe('verification_failed');
    expect(output).toMatchObject({ exitCode: 0, stdout: 'agent\n1\n' });
    expect(await ws.changes('repo')).toEqual(before);
    expect(fs.readdirSync(join(top, 'state/runs'))).toEqual([ws.id]);
  });
});
