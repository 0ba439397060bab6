import { spawn } from 'node:child_process';
import { once } from 'node:events';
import nodeFs from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { onTestFinished } from 'vitest';
import { isWindows } from '../support/platform.js';
import { program } from '../support/programs.js';
import { plant, setUp } from '../support/scratch.js';
import { INSIDE, OUTSIDE } from './cases.js';

const BY_RENAMES = join(import.meta.dirname, '../support/swap-by-renames.js');
const BURST = 50;

/** Starts the process that swaps each pair of names, until the test ends. */
export async function startSwapping(dir, names, byRenames = isWindows) {
  const swapper = byRenames
    ? spawn(process.execPath, [BY_RENAMES, ...names], { cwd: dir })
    : spawn(program('swap'), names, { cwd: dir });
  const ended = once(swapper, 'exit');
  onTestFinished(() => swapper.kill() && ended);
  await once(swapper.stdout, 'data');
}

/** Changes with any write, chmod, chown, utimes, link, creation or removal beneath `dir`. */
export function fingerprint(dir) {
  return ['.', ...nodeFs.readdirSync(dir, { recursive: true })].sort().map((name) => {
    const { ino, ctimeNs, mtimeNs, mode, size, nlink } = nodeFs.lstatSync(join(dir, name), {
      bigint: true,
    });
    return [name, ino, ctimeNs, mtimeNs, mode, size, nlink].join(' ');
  });
}

export async function arena(parent, byRenames) {
  const links = { 'd-link': { link: '../outside' }, 'f-link': { link: '../outside/f' } };
  const place = setUp({ ...INSIDE, ...links }, undefined, parent);
  plant(place.outside, OUTSIDE);
  const inner = place.root.sub('d');
  onTestFinished(() => inner.close());
  const before = fingerprint(place.outside);
  await startSwapping(place.dir, ['d', 'd-link', 'f', 'f-link'], byRenames);
  return { ...place, inner: inner.fs, before };
}

function formsOf(fs, name) {
  return [fs[`${name}Sync`], fs[name] && promisify(fs[name]), fs.promises[name]].filter(Boolean);
}

/** Makes the call `rounds` times, and on until both outcomes have been seen often. */
export async function race({ root, fs, inner }, name, call, rounds) {
  const forms = call.run ? [] : formsOf(fs, name);
  const counts = { succeeded: 0, refused: 0, leaked: 0 };
  const isEnough = (i) => i >= rounds && Math.min(counts.succeeded, counts.refused) >= rounds / 50;
  for (let i = 0; !isEnough(i) && i < rounds + 200_000; i++) {
    call.prepare?.(inner, fs);
    let result;
    try {
      result = await (call.run
        ? call.run(fs, i, root)
        : forms[(i >> 2) % forms.length](...call.args(i)));
    } catch (error) {
      if (error.reason === 'outside') counts.refused++;
      else if (!error.code || error instanceof TypeError) throw error;
      continue;
    }
    counts.succeeded++;
    if (await call.leaked?.(result, { fs, inner, i })) counts.leaked++;
  }
  return counts;
}

/** Makes a look-up in bursts, whose calls share trips to the pool and their open parents. */
export async function raceInBursts({ fs }, name, call, rounds) {
  const counts = { succeeded: 0, refused: 0, leaked: 0 };
  async function one(i) {
    try {
      const result = await fs.promises[name](...call.args(i));
      counts.succeeded++;
      if (call.leaked(result, { i })) counts.leaked++;
    } catch (error) {
      if (error.reason === 'outside') counts.refused++;
      else if (!error.code) throw error;
    }
  }
  const isEnough = (i) => i >= rounds && Math.min(counts.succeeded, counts.refused) >= rounds / 50;
  for (let i = 0; !isEnough(i) && i < rounds + 200_000; i += BURST)
    await Promise.all(Array.from({ length: BURST }, (_, j) => one(i + j)));
  return counts;
}
