import { Runner } from '@openai/agents';
import { file, SandboxAgent } from '@openai/agents/sandbox';
import { assistantMessage, functionCall, ScriptedModel } from '@openai/agents-core/testing';
import { createSandboxClient } from 'rootguard/adapters/openai-agents';
import { expect, onTestFinished, test } from 'vitest';
import { SCRIPT, startTask } from './task.js';

async function converse(ws, calls, defaultManifest) {
  const steps = calls.map(([name, input], i) => [
    name === 'apply_patch'
      ? { type: 'apply_patch_call', callId: `call-${i}`, status: 'completed', operation: input }
      : functionCall(name, input, { callId: `call-${i}` }),
  ]);
  const model = new ScriptedModel([...steps, [assistantMessage('Done.')]]);
  const agent = new SandboxAgent({ name: 'clerk', model, defaultManifest });
  const sandbox = { client: createSandboxClient(ws) };
  const { newItems } = await new Runner({ tracingDisabled: true }).run(agent, 'Sum.', { sandbox });
  const results = newItems.filter(({ type }) => type === 'tool_call_output_item');
  return { model, results: results.map(({ output }) => output) };
}

async function sessionOn(ws) {
  const session = await createSandboxClient(ws).create();
  onTestFinished(() => session.close());
  return session;
}

test('a sandbox agent does the task', async () => {
  const { ws, expectDone } = await startTask();
  const diff = `@@\n-${SCRIPT}+${SCRIPT.replace('1', '2')}`;
  const { model, results } = await converse(ws, [
    ['exec_command', { cmd: 'pwd; cat orders.csv', workdir: '/workspace/inputs' }],
    ['apply_patch', { type: 'delete_file', path: 'inputs/orders.csv' }],
    ['apply_patch', { type: 'update_file', path: 'work/repo/total.sh', diff }],
    ['exec_command', { cmd: 'sh /workspace/work/repo/total.sh > outputs/total.txt' }],
  ]);
  expect(results[0]).toContain('Process exited with code 0\nOutput:\n/workspace/inputs\n');
  expect(model.firstCall.request.systemInstructions).toContain('What you hand in.');
  await expectDone(model.calls);
});

test("the SDK's manifest sets variables, and one with files is refused", async () => {
  const { ws } = await startTask();
  const { results } = await converse(ws, [['exec_command', { cmd: 'echo $WHO' }]], {
    environment: { WHO: 'clerk' },
  });
  expect(results[0]).toContain('clerk');
  await expect(converse(ws, [], { entries: { a: file({ content: '' }) } })).rejects.toThrow(
    'inputs',
  );
});

test('a command that outlasts its wait goes on, and takes input from a terminal', async () => {
  const session = await sessionOn((await startTask()).ws);
  const cmd = 'test -t 0 && read name && echo "hello $name"; exit 3';
  expect(await session.execCommand({ cmd, tty: true, yieldTimeMs: 0 })).toContain('session ID 1');
  const result = await session.writeStdin({ sessionId: 1, chars: 'you\n', yieldTimeMs: 50_000 });
  expect(result).toMatch(/exited with code 3.*hello you/s);
  await expect(session.writeStdin({ sessionId: 1 })).rejects.toThrow('No process');
});

test('long output keeps its two ends', async () => {
  const session = await sessionOn((await startTask()).ws);
  const result = await session.execCommand({
    cmd: 'seq 500000',
    maxOutputTokens: 10,
    yieldTimeMs: 50_000,
  });
  expect(result).toMatch(/Output:\n1\n2\n.{0,20}\[Output was cut here\.\].{0,20}500000\n$/s);
});

test("a patch keeps a file's form and mode, and never replaces or damages one", async () => {
  const { ws, fs } = await startTask({
    'a.txt': '\ufeffone\r\ntwo\r\n',
    'old.txt': Buffer.from('one\nç\n', 'latin1'),
  });
  fs.chmodSync('work/repo/a.txt', 0o755);
  const editor = (await sessionOn(ws)).createEditor();
  const diff = '@@\n-one\n+1\n';
  const failed = { status: 'failed' };
  expect(await editor.updateFile({ path: 'work/repo/old.txt', diff })).toMatchObject(failed);
  expect(await editor.createFile({ path: 'work/repo/a.txt', diff: '+x' })).toMatchObject(failed);
  expect(
    await editor.updateFile({ path: 'inputs/repo/a.txt', diff, moveTo: 'work/b.txt' }),
  ).toMatchObject(failed);
  await editor.updateFile({ path: 'work/repo/a.txt', diff, moveTo: 'work/b.txt' });
  expect(fs.readFileSync('work/b.txt', 'utf8')).toBe('\ufeff1\r\ntwo\r\n');
  expect([fs.statSync('work/b.txt').mode & 0o100, fs.existsSync('work/repo/a.txt')]).toEqual([
    0o100,
    false,
  ]);
});

test('files, images and ports can be reached from the session', async () => {
  const { ws, outside } = await startTask({ 'a.png': 'png' });
  const session = await sessionOn(ws);
  expect(await session.listDir({ path: '/workspace/work' })).toEqual([
    { name: 'repo', path: 'work/repo', type: 'dir' },
  ]);
  expect(String(await session.readFile({ path: 'inputs/orders.csv', maxBytes: 2 }))).toBe('id');
  expect((await session.viewImage({ path: 'work/repo/a.png' })).image.mediaType).toBe('image/png');
  expect([await session.pathExists(outside), await session.directoryExists('work')]).toEqual([
    false,
    true,
  ]);

  const server =
    "http.createServer((_, out) => out.end('up')).listen(0, '127.0.0.1', function () { console.log('port', this.address().port) })";
  let output = await session.execCommand({ cmd: `node -e "${server}"`, yieldTimeMs: 0 });
  while (!/port \d+\n/.test(output)) output += await session.writeStdin({ sessionId: 1 });
  const { host, port } = await session.resolveExposedPort(Number(/port (\d+)/.exec(output)[1]));
  expect(await (await fetch(`http://${host}:${port}`)).text()).toBe('up');
});
