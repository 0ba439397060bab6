// Opening the directories that the operator or the client names.
import { sep } from 'node:path';
import { RootguardError } from '../errors.js';
import { Guard } from '../guard/guard.js';
import type { RootOptions } from '../guard/rules.js';
import { pathFrom } from '../guard/spelling.js';
import { expand } from '../tools/directories.js';
import { printable } from '../tools/output.js';

export function warn(message: string): void {
  process.stderr.write(`rootguard mcp: ${message}\n`);
}

/** Rules that start at the top of a directory, written again for each of the `inner` paths. */
function repeatedAt(inner: string[], rules: RootOptions): RootOptions {
  const tops = inner.map((path) =>
    path.replaceAll(sep, '/').replace(/[^\w./\P{ASCII}-]/gu, '\\$&'),
  );
  const repeat = (globs: readonly string[] | undefined, all: boolean): string[] | undefined =>
    globs?.flatMap((glob) =>
      all || glob.startsWith('/') ? [glob, ...tops.map((top) => `/${top}/${glob}`)] : [glob],
    );
  return {
    deny: repeat(rules.deny, false),
    readOnly: repeat(rules.readOnly, false),
    writable: repeat(rules.writable, true),
  };
}

/** Opens paths or `file:` URLs. One that is missing or no directory gets a warning. */
export function openAll(names: readonly string[], rules: RootOptions): Guard[] {
  const opened = names.flatMap((name) => {
    try {
      const path = expand(name);
      return [{ path, guard: Guard.open(path, rules) }];
    } catch (error) {
      if (error instanceof RootguardError) throw error;
      warn(`skipping ${printable(name)}: ${printable((error as Error).message)}`);
      return [];
    }
  });
  // A directory inside another is reached through the outer one, which must then keep its rules.
  return opened.map(({ path, guard }) => {
    const inner = opened.flatMap((other) => pathFrom(guard.path, other.guard.path) || []);
    if (inner.length === 0) return guard;
    guard.close();
    return Guard.open(path, repeatedAt(inner, rules));
  });
}
