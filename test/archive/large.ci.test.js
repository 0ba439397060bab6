import { execFileSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import fs from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { scratch } from '../support/scratch.js';
import { compress, tarEntry } from './builders.js';

const MB = 1024 * 1024;
const EXTRACT = `
  import { openRoot } from 'rootguard';
  const source = process.argv[2] ?? process.stdin;
  const maxBytes = Number(process.env.MAX_BYTES ?? Infinity);
  const { bytes, code } = await openRoot(process.argv[1]).extract(source, 'out', { maxBytes }).catch((error) => error);
  const peak = /VmHWM:\\s*(\\d+)/.exec(process.getBuiltinModule('fs').readFileSync('/proc/self/status'))[1];
  console.log(JSON.stringify({ bytes, code, peakMb: peak / 1024, seconds: process.uptime() }));
`;

// A disk may take minutes to write and free this much.
const { bavail, bsize } = fs.statfsSync('/dev/shm');
const fast = bavail * bsize > 8192 * MB ? '/dev/shm' : undefined;

/** 2 GiB: one file of half that, and 4,096 small ones. Only their first blocks take up room. */
function plantSources(dir) {
  fs.mkdirSync(join(dir, 'in'));
  for (const [i, size] of [1024 * MB, ...Array(4096).fill(MB / 4)].entries()) {
    fs.writeFileSync(join(dir, `in/${i}`), randomBytes(4096));
    fs.truncateSync(join(dir, `in/${i}`), size);
  }
}

test.each([
  ['tar from a stream', 'tar -c in | "$@"'],
  ['tar.gz', 'tar -c in | gzip -1 >archive; "$@" archive'],
  ['stored zip', 'zip -qr0 archive.zip in; "$@" archive.zip'],
])('2 GiB in a %s take under 150 MB of memory', { timeout: 300_000 }, (format, script) => {
  const dir = scratch(fast);
  plantSources(dir);
  const node = [
    'env',
    '-C',
    process.cwd(),
    process.execPath,
    '--input-type=module',
    '-e',
    EXTRACT,
    dir,
  ];
  const { bytes, peakMb } = JSON.parse(
    execFileSync('sh', ['-ec', script, 'sh', ...node], { cwd: dir }),
  );
  console.log(`${format}: ${Math.round(peakMb)} MiB at the peak`);
  expect(bytes).toBe(2048 * MB);
  expect(peakMb * MB).toBeLessThan(150e6);
  for (const name of ['0', '4096'])
    execFileSync('cmp', [`in/${name}`, `out/in/${name}`], { cwd: dir });
});

// Each has the largest dictionary or window that is read.
test.each([
  ['bzip2 -9', 4],
  ['xz --lzma2=preset=0,dict=64MiB', 64],
  ['zstd --long=27', 128],
])(
  'a bomb of 14 GiB in %s is stopped at maxBytes in bounded memory',
  (command, windowMb) => {
    const dir = scratch(fast);
    // Each of its files is within the limit, so only counting can stop it.
    const entry = compress(command, tarEntry({ name: 'zeros', data: Buffer.alloc(140 * MB) }));
    fs.writeFileSync(join(dir, 'bomb'), Buffer.concat(Array(100).fill(entry)));
    const node = ['--max-old-space-size=64', '--input-type=module', '-e', EXTRACT, dir, 'bomb'];
    const env = { ...process.env, MAX_BYTES: 150 * MB };
    const { code, peakMb, seconds } = JSON.parse(execFileSync(process.execPath, node, { env }));
    console.log(
      `${command}: refused after ${seconds.toFixed(1)} s, ${Math.round(peakMb)} MiB at the peak`,
    );
    expect([code, fs.readdirSync(dir)]).toEqual(['limit_exceeded', ['bomb']]);
    expect(peakMb).toBeLessThan(200 + windowMb);
  },
  300_000,
);
