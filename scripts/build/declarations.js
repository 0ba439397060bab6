// Writes the type declarations that the public entries need.
import { execFileSync } from 'node:child_process';
import { cpSync, mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { createRequire } from 'node:module';
import { tmpdir } from 'node:os';
import { dirname, join, posix } from 'node:path';

const typescript = dirname(createRequire(import.meta.url).resolve('typescript/package.json'));

function reachableFrom(entries, directory) {
  const paths = new Set(entries);
  for (const path of paths) {
    const text = readFileSync(join(directory, path), 'utf8');
    for (const [, module] of text.matchAll(/(?:from |import\(?) ?['"](\.[^'"]*)\.js['"]/g))
      paths.add(posix.join(posix.dirname(path), `${module}.d.ts`));
  }
  return paths;
}

/** Copies the declarations of `entries`, and those that they import, into each of `targets`. */
export function writeDeclarations(entries, targets) {
  const all = mkdtempSync(join(tmpdir(), 'rootguard-types-'));
  try {
    execFileSync(
      process.execPath,
      [join(typescript, 'bin/tsc'), '--project', 'scripts/build', '--outDir', all],
      {
        stdio: 'inherit',
      },
    );
    for (const path of reachableFrom(entries, all))
      for (const target of targets) cpSync(join(all, path), join(target, path));
  } finally {
    rmSync(all, { recursive: true });
  }
}
