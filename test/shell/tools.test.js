import { createTools } from 'rootguard/tools';
import { expect, test } from 'vitest';
import { startRun } from '../sandbox/running.js';
import { failureOf } from '../support/scratch.js';
import { byName } from '../tools/set-up.js';
import { onEachBackend, serving } from './set-up.js';

async function start(options) {
  const run = await startRun({ 'a b/it.txt': 'here' });
  const tools = byName(createTools(run.ws, options));
  const sh = async (command, more) =>
    (await tools.run_command({ command, ...more })).replace('\n\n[Exit code 0.]', '');
  /** Starts a command in the background, and gives what it prints first. */
  async function firstWords(command, id = 1) {
    const started = await sh(command, { background: true });
    return started.startsWith('[') ? tools.read_command_output({ id, waitSeconds: 50 }) : started;
  }
  return { ...run, ...tools, sh, firstWords };
}

onEachBackend('the command tools', () => {
  test('the directory, variables, functions, home and temporary files carry over', async () => {
    const { sh, ws } = await start({ command: { env: { GONE: '1' } } });
    await sh(`cd 'work/repo/a b'; export A=$'it\\'s "$1"\\n'; b=(1 2); unset GONE; f() { echo f; }
      echo home >~/x; echo tmp >"$TMPDIR/x"; set -eux; exit 3`);
    expect(await sh('cat it.txt ~/x "$TMPDIR/x"; printenv A GONE; f; echo $b $#')).toBe(
      `herehome\ntmp\nit's "$1"\n\nf\n1 0`,
    );
    expect(await sh('echo a >/dev/stderr; echo b >/dev/stdout')).toBe('a\nb');
    expect(await sh('ls', { cwd: 'inputs' })).toBe('order.json\nrepo');
    await sh('trap "" EXIT; C=kept');
    expect(await sh('echo $C; ls; rm -r "$PWD"')).toBe('kept\nit.txt');
    expect(await sh('ls -d work')).toMatch(/a b is gone, so this starts in .*\.\]\nwork$/);

    const other = byName(createTools(ws));
    expect(await other.run_command({ command: 'printenv A || ls ~/x' })).toContain('No such file');
  });

  test('a server that was started with & answers the next command', async () => {
    const { sh } = await start();
    await sh(`${serving('hello')} >port &`, { cwd: 'work' });
    const wait = 'until test -s work/port; do sleep 0.05; done';
    expect(await sh(`${wait}; curl -s 127.0.0.1:$(cat work/port)`)).toBe('hello');
  });

  test('a command in the background is read, written to and stopped', async () => {
    const { firstWords, sh, write_command_input, read_command_output, stop_command } =
      await start();
    const script = 'trap "echo bye; exit 4" TERM; echo ready; while read a; do echo "<$a>"; done';
    expect(await firstWords(script)).toBe('ready\n\n[Running in the background, with id 1.]');
    expect(await sh('echo beside')).toBe('beside');
    let said = await write_command_input({ id: 1, text: 'é\n' });
    if (!said.includes('é')) said = await read_command_output({ id: 1, waitSeconds: 50 });
    expect(said).toMatch(/^<é>\n\n\[Running/);
    expect(await read_command_output({ id: 1 })).toMatch(/^\[Running/);
    expect(await stop_command({ id: 1 })).toMatch(/\[Exit code 4\.\]$|\[Killed by SIGKILL\.\]$/);
    expect((await failureOf(() => stop_command({ id: 1 }))).message).toContain('has ended');
  });

  test('the model is told which limit ended its command, and goes on where it was', async () => {
    const { sh } = await start({ command: { limits: { processes: 5 } } });
    await sh('cd work; A=1');
    expect(await sh('for i in {1..20}; do sleep 50 & done; wait')).toContain('more processes than');
    expect(await sh('echo $A; ls')).toBe('1\nrepo');
  });

  test("the controller reads a page of the model's server through expose", async () => {
    const { ws } = await startRun();
    const sandbox = await ws.sandbox();
    const { run_command, read_command_output } = byName(createTools(ws, { command: { sandbox } }));
    let said = await run_command({ command: serving('page'), background: true });
    if (said.startsWith('[')) said = await read_command_output({ id: 1, waitSeconds: 50 });
    const { port } = await sandbox.expose(Number.parseInt(said, 10));
    expect(await (await fetch(`http://127.0.0.1:${port}`)).text()).toBe('page');
    expect(() => createTools(ws, { command: { sandbox, network: true } })).toThrow('ws.sandbox()');
  });
});
