// Runs clang-format and clang-tidy on the C++. With --write, it only formats.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { dirname, join } from 'node:path';

const sources = ['native', 'scripts', 'test'].flatMap((top) =>
  readdirSync(top, { recursive: true })
    .filter((path) => /\.(c|cc|h)$/.test(path))
    .map((path) => join(top, path)),
);

async function run(command, args) {
  const [status] = await once(spawn(command, args, { stdio: 'inherit' }), 'exit');
  if (status !== 0) process.exitCode = 1;
}

if (process.argv.includes('--write')) {
  await run('clang-format-19', ['-i', ...sources]);
} else {
  await run('clang-format-19', ['--dry-run', '--Werror', ...sources]);
  const compile = [
    '-Inative',
    '-isystem',
    'node_modules/node-addon-api',
    '-isystem',
    join(dirname(process.execPath), '../include/node'),
    '-DNAPI_VERSION=8',
    '-DNAPI_DISABLE_CPP_EXCEPTIONS',
  ];
  const queue = sources.filter((path) => !path.endsWith('.h'));
  const work = async () => {
    for (let path = queue.pop(); path; path = queue.pop()) {
      const language = path.endsWith('.c') ? [] : ['-std=c++20'];
      // With MinGW's headers, which Debian has in g++-mingw-w64-x86-64-posix.
      const target = path.startsWith('native/windows/') ? ['--target=x86_64-w64-mingw32'] : [];
      await run('clang-tidy-19', ['--quiet', path, '--', ...language, ...target, ...compile]);
    }
  };
  await Promise.all(Array.from({ length: availableParallelism() }, work));
}
