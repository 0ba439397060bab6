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
import { attend } from './attend.js';
import { usageError } from './exit.js';
import { pathsOfProgram } from './program.js';
import { RULES, rulesOf } from './rules.js';
import { note } from './terminal.js';
import { type Commands, HELP } from './usage.js';

function rootOf(call: Call): Root {
  const directory = call.args[0] as string;
  try {
    return openRoot(directory, rulesOf(call));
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
      passesSignals: true,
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
      ...RULES,
      cwd: { value: 'PATH', help: 'Start the command in this directory of DIR' },
      ...ALLOWANCES,
      ...HELP,
    },
    run: exec,
  },
};
