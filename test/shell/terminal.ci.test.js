// The command line in a real terminal, which tmux provides and types at.
import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { BIN, shellIn } from '../cli/shell.js';
import { plant, scratch } from '../support/scratch.js';
import { git, repository } from '../workspace/repository.js';
import { onEachBackend } from './set-up.js';

const FULL_SCREEN = `import curses
def main(screen):
    while True:
        screen.erase()
        screen.addstr(2, 4, 'size %d by %d' % screen.getmaxyx())
        screen.addstr(3, 4, 'below')
        if screen.getch() == ord('q'): return
curses.wrapper(main)`;

const TYPIST = `import fcntl, termios
print('\\033[c\\033[6n', end='', flush=True)
for byte in b'touch typed\\n':
    try: fcntl.ioctl(0, termios.TIOCSTI, bytes([byte]))
    except OSError: pass`;

/** A shell in a terminal of 100 by 30, in which `rootguard` is a command. */
async function openTerminal(cwd, env) {
  const socket = join(scratch(), 'tmux');
  const tmux = (...args) =>
    execFileSync('tmux', ['-S', socket, '-f', '/dev/null', ...args], {
      cwd,
      env,
      encoding: 'utf8',
    });
  tmux('new-session', '-d', '-x', '100', '-y', '30', "PS1='outer> ' exec bash --norc");
  onTestFinished(() => tmux('kill-server'));
  const screen = () => tmux('capture-pane', '-p').trimEnd();
  const sees = (what) => vi.waitFor(() => expect(screen()).toMatch(what), 40_000);
  const press = (key) => tmux('send-keys', key);
  const enter = async (line, then) => {
    tmux('send-keys', '-l', `${line}\r`);
    await sees(then);
  };
  await enter(`rootguard() { ${process.execPath} ${BIN} "$@"; }; clear`, /^outer>$/);
  return { tmux, screen, sees, press, enter };
}

onEachBackend('in a real terminal', () => {
  async function interactiveRun() {
    const job = { inputs: { 'full.py': { data: FULL_SCREEN }, 'typist.py': { data: TYPIST } } };
    const { cwd, env } = shellIn({ 'job.json': JSON.stringify(job) });
    return { cwd, ...(await openTerminal(cwd, env)) };
  }

  test('a shell has job control, and a full-screen program follows a resize', async () => {
    const { tmux, enter, press, sees } = await interactiveRun();
    const start = 'stty -g >before; rootguard run job.json -i -e "PS1=inner> " -- bash --norc';
    await enter(start, /inner>$/);
    await enter(
      'echo "<$TERM>" >/dev/tty; echo "<$((6 * 7))>" >/dev/stderr',
      /<(?:tmux|screen).*>\n<42>/,
    );
    await enter('python3 inputs/full.py', /^\n\n {4}size 30 by 100\n {4}below$/);
    tmux('resize-window', '-x', '90', '-y', '25');
    await sees('size 25 by 90');
    press('C-z');
    await sees(/Stopped.*full\.py\ninner>$/);
    await enter('fg', /^\n\n {4}size 25 by 90/);
    press('C-c');
    await sees(/KeyboardInterrupt\n+inner>$/);
    await enter('exit 0', /Delivered 0 files.*outer>$/s);
    await enter('stty -g | cmp - before; echo same $?', 'same 0');
  });

  test('a command cannot type into the terminal that started it', async () => {
    const { enter, cwd, screen } = await interactiveRun();
    await enter('rootguard run job.json -i -- python3 inputs/typist.py', /Delivered.*outer>$/s);
    await enter('echo $((6 * 7))', /outer> echo .*\n42\nouter>$/);
    expect(fs.readdirSync(cwd)).toEqual(['job.json']);
    expect(screen()).not.toContain('not found');
  });

  test('wrap asks: a mistake, the diff, Ctrl-C, another turn, a merge, a commit and a discard', async () => {
    const lines = (first, last) => `${first}\n${'.\n'.repeat(9)}${last}\n`;
    const project = repository({ 'a.txt': lines('first', 'last') });
    git(project, 'config', 'user.name', 'test');
    git(project, 'config', 'user.email', 'test@example.com');
    const read = () => fs.readFileSync(join(project, 'a.txt'), 'utf8');
    const { env, workspaces } = shellIn();
    const { enter, press, sees } = await openTerminal(project, env);
    const ASKS = /iscard\?$/;

    await enter('rootguard wrap -- sed -i s/first/agent/ a.txt', /modified {2}a\.txt\n.*iscard\?$/);
    await enter('x', /Type v, a.*\n.*iscard\?$/);
    await enter('v', /-first\n\+agent\n.*iscard\?$/s);
    press('C-c');
    await sees(/Kept .*outer>$/s);
    expect(read()).toBe(lines('first', 'last'));

    plant(project, { 'a.txt': lines('first', 'person') });
    await enter('clear; rootguard wrap -c -- touch .envrc', /\.envrc +\(sensitive.*iscard\?$/s);
    await enter('a', /Include the 1 sensitive change\? \[y\/N\]$/);
    press('C-c');
    await sees(/Kept .*outer>$/s);
    await enter('clear; rootguard wrap -c', ASKS);
    await enter('a', /\[y\/N\]$/);
    await enter('n', /Merge .*\[y\/N\]$/);
    await enter('y', ASKS);
    await enter('a', /\[y\/N\]$/);
    await enter('', /Applied 1 change\.\nLeft in the run: \.envrc\nouter>$/);
    expect(read()).toBe(lines('agent', 'person'));

    await enter('clear; rootguard wrap -- touch b.txt', /1 unapplied change.*b\.txt\n.*iscard\?$/s);
    await enter('c', /Branch \[agent.*:$/);
    await enter('mine', /Message:$/);
    await enter('Add b', /to the branch mine\.\nouter>$/);
    expect(git(project, 'show', '--name-only', '--format=%s', 'mine')).toBe('Add b\n\nb.txt\n');

    const kept = await workspaces.list();
    await enter('clear; rootguard wrap -- touch c.txt', /added {2}c\.txt\n.*iscard\?$/);
    await enter('d', /\[y\/N\]$/);
    await enter('y', /Discarded .*\nouter>$/);
    expect((await workspaces.list()).map(({ id }) => id)).toEqual(kept.map(({ id }) => id));
  });
});
