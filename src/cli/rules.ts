// The options that give a directory its rules.
import type { RootOptions } from '../guard/rules.js';
import { protectingGit } from '../tools/session.js';
import type { Call } from './arguments.js';
import { usageError } from './exit.js';
import type { Option } from './usage.js';

export const HIDING: Record<string, Option> = {
  deny: { value: 'GLOB', multiple: true, help: 'Hide what matches; "/name" means at the top' },
  protect: { value: 'GLOB', multiple: true, help: 'Keep what matches read-only' },
};

/** For the commands that work on directories in place, which are their arguments. */
export const RULES: Record<string, Option> = {
  'read-only': { help: 'Change nothing' },
  ...HIDING,
  writable: { value: 'GLOB', multiple: true, help: 'Change only what matches, from the top' },
  'allow-git-writes': { help: 'Let .git be changed; it is read-only by default' },
};

export function rulesOf(call: Call): RootOptions {
  if (call.has('read-only') && call.has('writable'))
    throw usageError('Give --read-only or --writable, not both.');
  // An unset variable in a script must not come to mean the working directory.
  if (call.args.includes('')) throw usageError('DIR is given as an empty string.');
  const given = (option: string) => (call.has(option) ? call.all(option) : undefined);
  const writable = call.has('read-only') ? [] : given('writable');
  const rules = { deny: given('deny'), readOnly: given('protect'), writable };
  return call.has('allow-git-writes') ? rules : protectingGit(rules);
}
