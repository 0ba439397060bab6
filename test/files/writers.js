// Other processes that write. Run as a program, this file is one: writers.js JOB DIRECTORY ARGUMENT…
import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { openRoot } from 'rootguard';
import { file, symlink, tar, zip } from '../archive/builders.js';

const self = fileURLToPath(import.meta.url);

export const isRoot = process.getuid?.() === 0;

/** The two ways to turn a file that says "old" into one that says "new". */
export const CHANGES = {
  write: (root, path, options) => root.write(path, 'new', options),
  edit: (root, path, options) => root.edit(path, [{ oldText: 'old', newText: 'new' }], options),
};

export const markLine = (root, path, line) =>
  root.edit(path, [{ oldText: `line ${line}\n`, newText: `line ${line} done\n` }]);

/** Content that cannot be mistaken for a part or a mix of others. */
export const filledWith = (letter) => Buffer.alloc(200_000 + letter.charCodeAt(0), letter);

const codeOf = (promise) =>
  promise.then(
    () => 'done',
    (error) => error.code,
  );

const JOBS = {
  async increment(root, times) {
    let conflicts = 0;
    for (let done = 0; done < times; ) {
      const { data, version } = await root.read('count', 'utf8');
      const outcome = await codeOf(root.write('count', `${+data + 1}`, { ifVersion: version }));
      if (outcome === 'done') done++;
      else if (outcome === 'version_conflict') conflicts++;
      else throw new Error(outcome);
    }
    return conflicts;
  },
  async mark(root, path, ...lines) {
    return (await Promise.all(lines.map((line) => markLine(root, path, line)))).length;
  },
  async inOrder(root) {
    await Promise.all([root.write('a', 'older'), root.write('a', 'old'), CHANGES.edit(root, 'a')]);
    return (await root.read('a', 'utf8')).data;
  },
  claim: (root, ifVersion, text) => codeOf(root.write('a', text, { ifVersion })),
  asUser(root, change, path) {
    if (isRoot) {
      process.setgroups([]);
      process.setgid(65534);
      process.setuid(65534);
    }
    return codeOf(CHANGES[change](root, path));
  },
  async churn(root) {
    for (let i = 0; ; i++) {
      await root.write('a', filledWith('xyz'[i % 3]));
      if (i === 0) console.log('ready');
    }
  },
  async stall(root) {
    async function* stalled() {
      yield 'half';
      console.log('ready');
      await once(process.stdin.resume(), 'end');
    }
    return codeOf(root.write('d/a', stalled()));
  },
  async leak(root) {
    const round = () =>
      Promise.allSettled([
        root.write('a', 'old'),
        root.write('d/e/b', ['x', 'y'], { maxBytes: 1 }),
        root.write('a', 'x', { ifVersion: 'stale', durable: false }),
        CHANGES.edit(root, 'a'),
        CHANGES.edit(root, 'a', { dryRun: true }),
        root.read('no such'),
        root.extract('a', 'x'),
        root.extract([zip([file('z')])], 'x'),
        root.extract(tar([file('t'), symlink('l', '..')]), 'x'),
      ]);
    await round();
    const before = fs.readdirSync('/proc/self/fd').length;
    for (let i = 0; i < 10; i++) await round();
    return fs.readdirSync('/proc/self/fd').length - before;
  },
};

/** What the job gave. */
export async function runWriter(...args) {
  const { stdout } = await promisify(execFile)(process.execPath, [self, ...args.map(String)]);
  return stdout.trim();
}

/** Waits until the job says that it is ready. */
export async function startWriter(...args) {
  const child = spawn(process.execPath, [self, ...args], { stdio: ['pipe', 'pipe', 'inherit'] });
  await once(child.stdout, 'data');
  return child;
}

export async function kill(child) {
  child.kill('SIGKILL');
  await once(child, 'exit');
}

if (process.argv[1] === self) {
  const [job, directory, ...rest] = process.argv.slice(2);
  console.log(String(await JOBS[job](openRoot(directory), ...rest)));
}
