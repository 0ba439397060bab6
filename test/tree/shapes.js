import { execFileSync } from 'node:child_process';

/** Runs `body` with `fs` on a root at `dir`, in a process that has 256 descriptors and a small stack. */
export function withFewDescriptors(dir, body, env = {}) {
  const script = `const { fs } = require('rootguard').openRoot(process.argv[1], { deny: ['*.pem'] });
    (async () => { ${body} })().then((result) => console.log(JSON.stringify(result)));`;
  const args = [
    '-c',
    'ulimit -n 256 && exec "$@"',
    'sh',
    process.execPath,
    '--stack-size=200',
    '-e',
    script,
    dir,
  ];
  return JSON.parse(execFileSync('sh', args, { env: { ...process.env, ...env } }));
}
