// rootguard exec.
import { hasCode } from '../errors.js';
import { openRoot, type Root } from '../root.js';
import { openSandbox } from '../sandbox/index.js';
import {
  ALLOWANCES,
  allowancesOf,
  limitMessage,
  RefusedHosts,
  sandboxOptionsOf,
} from './allowances.js';
import type { Call } from './arguments.js';
import { attend, STOP_SIGNALS } from './attend.js';
import { usageError } from './exit.js';
import { pathsOfProgram } from './program.js';
import { note } from './terminal.js';
import { COMMON, type Commands, type Option } from './usage.js';

export const HIDING: Record<string, Option> = {
  deny: { value: 'GLOB', multiple: true, help: 'Hide what matches; "/name" means at the top' },
  protect: { value: 'GLOB', multiple: true, help: 'Keep what matches read-only' },
};

function rootOf(call: Call): Root {
  const directory = call.args[0] as string;
  if (call.has('read-only') && call.has('writable'))
    throw usageError('Give --read-only or --writable, not both.');
  // An unset variable in a script must not come to mean the working directory.
  if (directory === '') throw usageError('DIR is given as an empty string.');
  try {
    return openRoot(directory, {
      deny: call.all('deny'),
      readOnly: [...call.all('protect'), ...(call.has('allow-git-writes') ? [] : ['.git'])],
      writable: call.has('read-only') || call.has('writable') ? call.all('writable') : undefined,
    });
  } catch (error) {
    if (!hasCode(error, 'ENOENT', 'ENOTDIR')) throw error;
    throw usageError(`${directory} is not a directory.`, 'Usage: rootguard exec DIR -- COMMAND...');
  }
}

async function exec(call: Call): Promise<number> {
  const allowances = allowancesOf(call);
  const root = rootOf(call);
  try {
    const { command } = call;
    allowances.read.push(...pathsOfProgram(command[0] as string, root.path));
    const refused = new RefusedHosts();
    const sandbox = await openSandbox(root, sandboxOptionsOf(allowances, refused));
    const { code, limit } = await attend(sandbox, command, {
      cwd: call.one('cwd'),
      interactive: true,
      input: true,
      output: 1,
      started(child) {
        // The command may clean up after a first signal. A second ends this process, and so it.
        for (const signal of STOP_SIGNALS) process.once(signal, () => child.kill(signal));
      },
    });
    if (limit) note(`rootguard: ${limitMessage(limit)}`);
    if (code !== 0 || limit) note(...refused.lines());
    return limit ? code || 1 : code;
  } finally {
    root.close();
  }
}

export const commands: Commands = {
  exec: {
    takes: ['DIR'],
    command: '-- COMMAND...',
    details: [
      "The command changes DIR in place, and sees nothing else but the system's programs and your",
      'toolchains. The exit code is its own.',
      '',
      '  rootguard exec . --deny .env --allow registry.npmjs.org -- npm install',
    ],
    options: {
      'read-only': { help: 'Change nothing' },
      ...HIDING,
      writable: { value: 'GLOB', multiple: true, help: 'Change only what matches' },
      'allow-git-writes': { help: 'Let .git be changed; it is read-only by default' },
      cwd: { value: 'PATH', help: 'Start the command in this directory of DIR' },
      ...ALLOWANCES,
      help: COMMON.help as Option,
    },
    run: exec,
  },
};
