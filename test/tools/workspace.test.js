import { execFile } from 'node:child_process';
import fs from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { createTools } from 'rootguard/tools';
import { describe, expect, test, vi } from 'vitest';
import { hasSandbox, startRun } from '../sandbox/running.js';
import { failureOf, refused } from '../support/scratch.js';
import { byName } from './set-up.js';

async function start(options, manifest) {
  const run = await startRun({ 'a.txt': 'v1' }, manifest);
  return { ...run, ...byName(createTools(run.ws, options)) };
}

test("the file tools keep to a workspace's manifest, and stop writing when it ends", async () => {
  const { ws, write_file, list_directory, run_command } = await start({ command: false });
  const write = (path) => write_file({ path, content: 'x' });
  expect(run_command).toBeUndefined();
  expect(await list_directory({ path: '.' })).not.toContain('state.json');
  for (const path of ['inputs/order.json', 'manifest.json', 'work/.git/config'])
    expect(await failureOf(() => write(path))).toMatchObject(refused('read_only'));
  await write('outputs/a');
  await ws.deliver();
  expect(await failureOf(() => write('outputs/a'))).toMatchObject(refused('read_only'));
});

test("the manifest's allowGitWrites holds for the tools, unless they are made without", async () => {
  const { ws, write_file } = await start({}, { allowGitWrites: true });
  const input = { path: 'work/.git/config', content: 'x' };
  await write_file(input);
  const wary = byName(createTools(ws, { allowGitWrites: false }));
  expect(await failureOf(() => wary.write_file(input))).toMatchObject(refused('read_only'));
});

test('a mistake in the command options is refused at once', async () => {
  const { ws } = await start();
  expect(() => createTools(ws, { command: { timout: 1 } })).toThrow('Did you mean "timeout"');
  expect(() => createTools(ws, { command: { timeout: '1m' } })).toThrow('milliseconds');
});

describe.skipIf(!hasSandbox)('run_command', () => {
  test('gives both streams in order, and the exit code', async () => {
    const { run_command } = await start({ command: { env: { NAME: 'é' } } });
    const run = (command, cwd) => run_command({ command, cwd });
    expect(await run('echo $NAME; echo oops >&2; cat a.txt; exit 3', 'work/repo')).toBe(
      'é\noops\nv1\n\n[Exit code 3.]',
    );
    expect(await run('cat')).toBe('[Exit code 0.]');
    expect(await run('echo "open')).toMatch(/syntax error|unexpected/i);
    expect(await run('sleep 100 & echo started')).toBe('started\n\n[Exit code 0.]');
  });

  test('is confined, and what it changes must be read again', async () => {
    const { outside, run_command, read_text_file, write_file } = await start();
    const path = 'work/repo/a.txt';
    await read_text_file({ path });
    const command = `cat ${outside}/secret.txt state.json; echo v2 > ${path}`;
    expect((await run_command({ command })).match(/No such file/g)).toHaveLength(2);
    expect((await failureOf(() => write_file({ path, content: '' }))).code).toBe(
      'version_conflict',
    );
  });

  test('keeps the two ends of a long output', async () => {
    const { run_command } = await start({ maxOutput: 1000 });
    const text = await run_command({ command: 'seq 1000000' });
    expect(text).toMatch(
      /^1\n2\n.*\[Cut: 6887896 bytes left out.*\n1000000\n\n\[Exit code 0\.\]$/s,
    );
    expect(text.length).toBeLessThan(1200);
  });

  test("is killed at the earlier of the model's and the host's timeout", async () => {
    const { run_command } = await start({ command: { timeout: 300 } });
    const run = (timeoutSeconds) => run_command({ command: 'trap "" TERM; yes', timeoutSeconds });
    expect(await run(0.1)).toContain('[Killed after 0.1 s.');
    expect(await run(1000)).toContain('[Killed after 0.3 s.');
  });

  test('ends with its call, and with the run', async () => {
    const { ws, dir, run_command } = await start();
    const sleep = (name, options) =>
      run_command({ command: `touch work/${name}; sleep 100` }, options);
    const started = (name) => vi.waitUntil(() => fs.existsSync(join(dir, 'work', name)), 30_000);
    const controller = new AbortController();
    const aborted = sleep('one', { abortSignal: controller.signal });
    await started('one');
    controller.abort();
    await expect(aborted).rejects.toMatchObject({ name: 'AbortError' });
    const cancelled = sleep('two');
    await started('two');
    await ws.cancel();
    expect(await cancelled).toMatch(/Killed by SIGKILL|Exit code 137/);
    expect((await failureOf(() => sleep('three'))).code).toBe('invalid_state');
  });

  test("examples/agent-loop.js runs the ai package's loop to a delivery", async () => {
    const example = fileURLToPath(new URL('../../examples/agent-loop.js', import.meta.url));
    const { stdout } = await promisify(execFile)(process.execPath, [example]);
    expect(stdout.trim().split('\n')).toEqual([
      expect.stringMatching(/^read_text_file: "id,amount\\nA1,120/),
      expect.stringMatching(/^write_file failed: EACCES.*only these can be changed: work, outputs/),
      'run_command: "245\\n\\n[Exit code 0.]"',
      'write_file: "Successfully wrote to outputs/report.json"',
      'not delivered: verification_failed',
      expect.stringMatching(/^edit_file: "```diff/),
      'delivered: {"total": 245}',
    ]);
  });
});
