// Takes random edits, commands, checkpoints, restores and forks, and compares with what was saved.
import fs from 'node:fs';
import { dirname, join } from 'node:path';
import fc from 'fast-check';
import { expect } from 'vitest';
import { finished, hasSandbox } from '../sandbox/running.js';
import { failureOf, plant, scratch } from '../support/scratch.js';
import { coded, setUp } from './set-up.js';
import { stateOf, treeOf } from './states.js';

const KEPT = 3;
const SOURCE = { a: 'aa', 'b/a': 'bb', 'b/b/c': 'cc', c: { link: 'a' }, 'cache/x': 'ignored' };
const path = fc
  .tuple(
    fc.constantFrom('work/repo', 'work/repo', 'work', 'outputs'),
    fc.array(fc.constantFrom('a', 'b', 'c'), { minLength: 1, maxLength: 3 }),
  )
  .map(([top, names]) => [top, ...names].join('/'));
const text = fc.constantFrom('', 'aa', 'bb', 'cc', 'longer\n');
const step = (name, weight, ...rest) => ({
  weight,
  arbitrary: fc.tuple(fc.constant(name), ...rest),
});
const steps = fc.array(
  fc.oneof(
    step('write', 5, path, text),
    step('disguise', 2, path, text),
    step('remove', 2, path),
    step('move', 2, path, path),
    step('link', 1, path),
    step('mkdir', 1, path),
    step('chmod', 2, path, fc.constantFrom(0o700, 0o755, 0o750)),
    step('command', 1, path),
    step('progress', 1, fc.nat(3)),
    step('checkpoint', 5),
    step('restore', 4, fc.nat()),
    step('fork', 1, fc.option(fc.nat())),
    step('reopen', 2, fc.constantFrom('kept', 'deleted', 'damaged', 'cut', 'lost'), fc.nat()),
  ),
  { minLength: 25, maxLength: 40 },
);

const isSaved = (path) => !path.startsWith('work/repo/cache');
const isFile = (path) => fs.lstatSync(path, { throwIfNoEntry: false })?.isFile();

/** Makes the directories above `path`, in place of whatever else is there. */
function clearWay(path) {
  const above = dirname(path);
  if (!fs.existsSync(dirname(above)) || !fs.lstatSync(dirname(above)).isDirectory())
    clearWay(above);
  if (fs.lstatSync(above, { throwIfNoEntry: false })?.isDirectory()) return;
  fs.rmSync(above, { force: true });
  fs.mkdirSync(above);
}

class Model {
  saved = [];

  constructor(ws, resume) {
    this.ws = ws;
    this.resume = resume;
    this.pinned = this.#files(join(ws.path, 'inputs/repo'));
  }

  /** Files and links as `changes` tells them apart. */
  #files(dir) {
    const entries = Object.entries(treeOf(dir, (path) => !path.startsWith('cache')));
    const sideOf = (what) => what.link ?? [Number.parseInt(what[0], 8) & 0o100, what[1]];
    return new Map(
      entries
        .filter(([, what]) => what.link !== undefined || typeof what[1] === 'string')
        .map(([path, what]) => [path, JSON.stringify(sideOf(what))]),
    );
  }

  #at(path) {
    const names = path.split('/');
    for (let depth = 2; depth <= names.length; depth++)
      clearWay(join(this.ws.path, ...names.slice(0, depth)));
    return join(this.ws.path, path);
  }

  #emptied(path) {
    fs.rmSync(this.#at(path), { recursive: true, force: true });
    return this.#at(path);
  }

  write(path, data) {
    fs.writeFileSync(isFile(this.#at(path)) ? this.#at(path) : this.#emptied(path), data);
  }

  /** An edit that keeps the size and puts the old time back. */
  disguise(path, data) {
    if (!isFile(this.#at(path))) return;
    const { size, atime, mtimeMs } = fs.statSync(this.#at(path));
    fs.writeFileSync(this.#at(path), data.padEnd(size, '!').slice(0, size));
    fs.utimesSync(this.#at(path), atime, mtimeMs / 1e3);
  }

  remove(path) {
    this.#emptied(path);
  }

  move(from, to) {
    if (from.startsWith(to) || to.startsWith(from) || !fs.existsSync(this.#at(from))) return;
    fs.renameSync(this.#at(from), this.#emptied(to));
  }

  link(path) {
    fs.symlinkSync('nowhere', this.#emptied(path));
  }

  mkdir(path) {
    fs.mkdirSync(this.#emptied(path));
  }

  chmod(path, mode) {
    const stats = fs.lstatSync(this.#at(path), { throwIfNoEntry: false });
    if (stats && !stats.isSymbolicLink()) fs.chmodSync(this.#at(path), mode);
  }

  async command(path) {
    if (!hasSandbox) return;
    this.write(path, 'start');
    const child = this.ws.spawn('sh', ['-c', 'printf S 1<>"$0"; mkdir -p work/by/sh', path]);
    expect(await finished(child)).toMatchObject({ code: 0 });
  }

  progress(value) {
    return this.ws.saveProgress(value);
  }

  async #remember(taking) {
    const state = stateOf(this.ws, isSaved);
    const files = this.#files(join(this.ws.path, 'work/repo'));
    this.saved.push({ ref: (await taking()).ref, state, files });
  }

  checkpoint() {
    return this.#remember(() => this.ws.checkpoint());
  }

  async restore(pick) {
    const { saved, ws } = this;
    if (saved.length > KEPT)
      expect(await failureOf(() => ws.restore(saved.at(-KEPT - 1).ref))).toMatchObject(
        coded('not_found'),
      );
    const kept = saved.slice(-KEPT);
    const chosen = kept[pick % kept.length];
    if (!chosen) return;
    await this.#remember(() => ws.restore(chosen.ref));
    expect(stateOf(ws, isSaved)).toEqual(chosen.state);
  }

  async fork(pick) {
    const kept = this.saved.slice(-KEPT);
    const chosen = pick === null ? undefined : kept[pick % kept.length];
    const state = chosen?.state ?? stateOf(this.ws, isSaved);
    const fork = await this.ws.fork({ from: chosen?.ref });
    await this.ws.close();
    this.ws = fork;
    this.saved = [];
    expect(stateOf(fork, isSaved)).toEqual(state);
  }

  async reopen(fate, where) {
    const { ws } = this;
    if (fate === 'lost') await this.checkpoint();
    const state = stateOf(ws, isSaved);
    await ws.close();
    const index = join(ws.path, '.rootguard/index');
    const bytes = fs.existsSync(index) ? fs.readFileSync(index) : Buffer.alloc(1);
    if (fate === 'damaged') bytes[where % bytes.length] ^= 1;
    fs.writeFileSync(index, fate === 'cut' ? bytes.subarray(0, where % bytes.length) : bytes);
    if (fate === 'deleted') fs.rmSync(index);
    if (fate === 'lost') fs.rmSync(ws.path, { recursive: true });
    this.ws = await this.resume(ws.id);
    expect(stateOf(this.ws, isSaved)).toEqual(state);
  }

  async check() {
    const { ws, saved } = this;
    const now = this.#files(join(ws.path, 'work/repo'));
    const differing = (old) =>
      [...new Set([...old.keys(), ...now.keys()])].filter((p) => old.get(p) !== now.get(p)).sort();
    const shown = async (options) => (await ws.changes('repo', options)).files.map((f) => f.path);
    expect(await shown()).toEqual(differing(this.pinned));
    const oldest = saved.slice(-KEPT)[0];
    if (oldest) expect(await shown({ since: oldest.ref })).toEqual(differing(oldest.files));
    expect((await ws.checkpoints()).map(({ ref }) => ref)).toEqual(
      saved.slice(-KEPT).map(({ ref }) => ref),
    );
  }
}

export function checkRandomHistories(numRuns, storeFor = () => undefined) {
  const property = fc.asyncProperty(steps, async (chosen) => {
    const { create, resume } = setUp({ store: await storeFor() });
    const repo = { from: plant(scratch(), SOURCE), editable: true, ignore: ['cache'] };
    const model = new Model(await create({ inputs: { repo }, maxCheckpoints: KEPT }), resume);
    try {
      for (const [i, [name, ...rest]] of chosen.entries()) {
        await model[name](...rest);
        // The index trusts only what has been still for a moment.
        if (i % 5 === 0) await new Promise((resolve) => setTimeout(resolve, 25));
        await model.check();
      }
    } finally {
      await model.ws.close();
    }
  });
  return fc.assert(property, { seed: 14, numRuns, endOnFailure: true });
}
