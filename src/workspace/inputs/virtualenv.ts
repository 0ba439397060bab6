// A Python virtual environment holds absolute paths, so a copy of one still runs the original's
// interpreter and code until those are rewritten.
import * as direct from '../../guard/direct.js';
import { failed } from '../../guard/failure.js';
import type { Guard } from '../../guard/guard.js';
import { isWithin } from '../../guard/spelling.js';
import { toBytes } from '../../native/names.js';
import type { Task } from '../../native/task.js';
import { inDirectory } from '../../tree/entry.js';
import { listTree } from '../../tree/list.js';

const MARKER = 'pyvenv.cfg';
const PACKAGES = 'lib/[^/]+/site-packages';
const ON_THE_WAY = new RegExp(`^(?:bin|lib|lib/[^/]+|${PACKAGES}|${PACKAGES}/[^/]+\\.dist-info)$`);
// Scripts, and the files by which an editable install finds its project.
const HOLDS_PATHS = new RegExp(
  `^(?:pyvenv\\.cfg|bin/[^/]+|${PACKAGES}/(?:[^/]+\\.(?:pth|egg-link)|_+editable[^/]*\\.py|[^/]+/direct_url\\.json))$`,
);
const LARGEST_SCRIPT = 1024 * 1024;
// Linux before 5.1 reads no more of a "#!" line.
const LONGEST_SHEBANG = 127;

const asLatin1 = (path: string): string => toBytes(path).toString('latin1');
const quoted = (word: string): string => `'${word.replaceAll("'", "'\\''")}'`;

/** `text`, `from` and `to` have one character for each byte. */
function rewritten(text: string, from: readonly string[], to: string): string {
  const spellings = from.map((path) => path.replace(/[^\w/]/g, (char) => `\\${char}`)).join('|');
  const source = new RegExp(`(?<=^|[\\s"'=:!(]|file://)(?:${spellings})(?=$|[/"'\\r\\n)])`, 'g');
  const moved = text.replace(source, () => to);
  if (moved === text) return text;
  const needsQuotes = /[^\w@%+=:,./-]/.test(to);
  return moved
    .replace(/^#!(\/.*\/bin\/[\w.-]+)( .*)?\n/, (line, program: string, flags = '') =>
      // This is pip's own form for such a path: the shell and Python both read it.
      /\s/.test(program) || line.length > LONGEST_SHEBANG
        ? `#!/bin/sh\n'''exec' ${quoted(program)}${flags} "$0" "$@"\n' '''\n`
        : line,
    )
    .replace(/(?<=VIRTUAL_ENV[= ])\/.*/g, (path) => (needsQuotes ? quoted(path) : path));
}

function* relocate(environment: Guard, from: readonly string[], to: string): Task<void> {
  const entries = yield* listTree(environment, {
    keep: ({ path, type }) => (type === 'd' ? ON_THE_WAY : HOLDS_PATHS).test(path),
  });
  for (const { path, type } of entries) {
    if (type === 'l') {
      const target = yield* direct.readlink(environment, path).run();
      const top = from.find((spelling) => isWithin(target, spelling));
      if (!top) continue;
      yield* direct.unlink(environment, path).run();
      yield* direct.symlink(environment, path, to + target.slice(top.length)).run();
    } else if (type === 'f') {
      const file = yield* direct
        .readFileWithStats(environment, path, { maxBytes: LARGEST_SCRIPT })
        .attempt();
      if (failed(file) && file.code !== 'EFBIG') throw file.toError();
      if (failed(file) || file.bytes.includes(0)) continue;
      const text = file.bytes.toString('latin1');
      const moved = rewritten(text, from.map(asLatin1), asLatin1(to));
      if (moved === text) continue;
      const mode = file.stats.mode & 0o777;
      yield* direct.unlink(environment, path).run();
      yield* direct.createFile(environment, path, Buffer.from(moved, 'latin1'), { mode }).run();
    }
  }
}

/** The virtual environments among the paths of a tree. One at the very top is not a project's. */
export function virtualenvsAmong(paths: Iterable<{ path: string }>): string[] {
  const suffix = `/${MARKER}`;
  return [...paths].flatMap(({ path }) =>
    path.endsWith(suffix) ? [path.slice(0, -suffix.length)] : [],
  );
}

/**
 * Points the `environments` in a copy of a project at that copy. `from` are the absolute spellings
 * of the original, and `to` is where the copy will be used.
 */
export function* relocateVirtualenvs(
  copy: Guard,
  environments: readonly string[],
  from: readonly string[],
  to: string,
): Task<void> {
  const longestFirst = from.toSorted((a, b) => b.length - a.length);
  for (const path of environments)
    yield* inDirectory(copy, path, (environment) => relocate(environment, longestFirst, to));
}
