import { Agent } from '@mastra/core/agent';
import { LocalFilesystem, StaleFileError, Workspace } from '@mastra/core/workspace';
import { createFilesystem, createSandbox } from 'rootguard/adapters/mastra';
import { expect, onTestFinished, test } from 'vitest';
import { plant, scratch, setUp, snapshot } from '../support/scratch.js';
import { scriptedModel } from './scripted-model.js';
import { startTask } from './task.js';

test('a Mastra agent does the task', async () => {
  const { ws, expectDone } = await startTask();
  const workspace = new Workspace({ filesystem: createFilesystem(ws), sandbox: createSandbox(ws) });
  onTestFinished(() => workspace.destroy());
  const model = scriptedModel(
    [
      ['list_files', { path: '/workspace' }],
      ['read_file', { path: '/workspace/inputs/orders.csv' }],
      ['write_file', { path: 'inputs/orders.csv', content: '' }],
      ['edit_file', { path: 'work/repo/total.sh', old_string: '$1', new_string: '$2' }],
      ['execute_command', { command: 'pwd; sh /workspace/work/repo/total.sh > outputs/total.txt' }],
    ].map(([name, input]) => [`mastra_workspace_${name}`, input]),
  );
  const agent = new Agent({ id: 'clerk', name: 'clerk', instructions: 'Work.', model, workspace });
  const { toolResults } = await agent.generate('Sum.', { maxSteps: 9 });
  expect(toolResults[0].payload.result).toContain('orders.csv');
  expect(toolResults.at(-1).payload.result).toContain('/workspace');
  await expectDone(model.doGenerateCalls);
});

const TREE = { 'a.txt': 'ação', 'dir/b.md': 'b', 'dir/sub/c.txt': 'c', empty: {} };

test.each([
  ['readFile', 'a.txt'],
  ['readFile', 'a.txt', { encoding: 'utf-8' }],
  ['readFile', 'a.txt', { encoding: 'base64' }],
  ['readFile', 'missing'],
  ['readFile', 'dir'],
  ['writeFile', 'new/d.txt', 'd'],
  ['writeFile', 'new/d.txt', 'd', { recursive: false }],
  ['writeFile', 'a.txt', 'd', { overwrite: false }],
  ['appendFile', 'a.txt', 'd'],
  ['appendFile', 'new/d.txt', 'd'],
  ['deleteFile', 'a.txt'],
  ['deleteFile', 'dir'],
  ['deleteFile', 'missing'],
  ['deleteFile', 'missing', { force: true }],
  ['copyFile', 'a.txt', 'new/d.txt'],
  ['copyFile', 'a.txt', 'dir/b.md', { overwrite: false }],
  ['copyFile', 'dir', 'copy'],
  ['copyFile', 'dir', 'copy', { recursive: true }],
  ['copyFile', 'missing', 'copy'],
  ['moveFile', 'a.txt', 'new/d.txt'],
  ['moveFile', 'a.txt', 'dir/b.md', { overwrite: false }],
  ['mkdir', 'p/q'],
  ['mkdir', 'a.txt'],
  ['rmdir', 'empty'],
  ['rmdir', 'dir'],
  ['rmdir', 'dir', { recursive: true }],
  ['rmdir', 'a.txt'],
  ['rmdir', 'missing'],
  ['readdir', '.'],
  ['readdir', '.', { recursive: true }],
  ['readdir', '.', { recursive: true, maxDepth: 1, extension: 'txt' }],
  ['readdir', 'missing'],
  ['readdir', 'a.txt'],
  ['exists', 'dir'],
  ['exists', 'missing'],
  ['stat', 'missing'],
])("as on Mastra's own filesystem: %s %j %j %j", async (method, ...args) => {
  const { root, dir } = setUp(TREE);
  const basePath = plant(scratch(), TREE);
  const outcome = (filesystem) =>
    filesystem[method](...args).then(
      (value) =>
        Array.isArray(value)
          ? value.map(({ name, type, size }) => [name, type, size]).sort()
          : value,
      (error) => error.constructor.name,
    );
  expect(await outcome(createFilesystem(root))).toEqual(
    await outcome(new LocalFilesystem({ basePath })),
  );
  expect(snapshot(dir)).toEqual(snapshot(basePath));
});

test('a file that has changed, or that is not UTF-8, is not written back', async () => {
  const filesystem = createFilesystem(setUp({ 'old.txt': Buffer.from('ç', 'latin1') }).root);
  await expect(filesystem.readFile('old.txt', { encoding: 'utf-8' })).rejects.toThrow('not UTF-8');
  const stale = filesystem.writeFile('old.txt', '', { expectedMtime: new Date(0) });
  await expect(stale).rejects.toThrow(StaleFileError);
  expect(await filesystem.stat('old.txt')).toMatchObject({ path: '/workspace/old.txt', size: 1 });
});

test('the sandbox runs, times out, feeds and kills processes', async () => {
  const sandbox = createSandbox((await startTask()).ws, { env: { A: 'a' } });
  onTestFinished(() => sandbox._destroy());
  const options = { cwd: 'work', env: { B: 'b' } };
  expect(
    await sandbox.executeCommand('sh', ['-c', 'echo $A$B; pwd >&2; exit 3'], options),
  ).toMatchObject({
    success: false,
    exitCode: 3,
    stdout: 'ab\n',
    stderr: '/workspace/work\n',
  });
  expect(await sandbox.executeCommand('sleep 60', [], { timeout: 50 })).toMatchObject({
    success: false,
    timedOut: true,
  });

  const cat = await sandbox.processes.spawn('cat');
  await cat.sendStdin('fed');
  await cat.closeStdin();
  expect((await cat.wait()).stdout).toBe('fed');
  const sleeper = await sandbox.processes.spawn('sleep 60');
  expect(await sandbox.processes.list()).toContainEqual({
    pid: sleeper.pid,
    command: 'sleep 60',
    running: true,
  });
  expect(await sandbox.processes.kill(sleeper.pid)).toBe(true);
  expect((await sleeper.wait()).success).toBe(false);
});

test('no two filesystems or sandboxes share an id', async () => {
  const { ws } = await startTask();
  expect(createFilesystem(ws.root).id).not.toBe(createFilesystem(ws.root).id);
  expect(createSandbox(ws).id).not.toBe(createSandbox(ws).id);
});
