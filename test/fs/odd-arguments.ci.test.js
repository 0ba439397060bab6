// Every member of the running Node's fs, with each argument in turn replaced by wrong and odd
// values, must do as that Node does.
import nodeFs from 'node:fs';
import { join } from 'node:path';
import { Readable, Writable } from 'node:stream';
import { finished } from 'node:stream/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import { inspect } from 'node:util';
import { openRoot } from 'rootguard';
import { expect, onTestFinished, test, vi } from 'vitest';
import { isLinux } from '../support/platform.js';
import { plant, scratch, snapshot } from '../support/scratch.js';
import {
  HANDLE_CALLS,
  isKnownDifference,
  MEMBER_CALLS,
  mayStopNode,
  TREE,
  variantsOf,
} from './odd-arguments.js';

const PATIENCE_MS = 20_000;

/** What can be compared of a result. */
async function view(value, dir) {
  if (typeof value === 'string') return value.replaceAll(dir, '');
  if (value === null || typeof value !== 'object') return value;
  if (ArrayBuffer.isView(value)) {
    const text = Buffer.from(value.buffer, value.byteOffset, value.byteLength).toString('latin1');
    return `${value.constructor.name} ${await view(text.slice(0, 200).replace(/\0+$/, ''), dir)}`;
  }
  if (value instanceof Blob) return [value.type, await value.text()];
  if (value instanceof nodeFs.Dirent) return `${value.name} ${value.isDirectory()}`;
  if (value instanceof Readable) return view(await value.toArray(), dir);
  if (value instanceof Writable) return finished(value.end('7778'));
  if ('fd' in value || 'handle' in value) {
    await (value.handle ?? value).close?.();
    return 'opened';
  }
  if ('bavail' in value) return `${Object.keys(value).sort()} ${typeof value.bavail}`;
  if ('ino' in value) return value.mode;
  if (Symbol.asyncIterator in value || Array.isArray(value)) {
    const items = [];
    for await (const item of value) items.push(await view(item, dir));
    return items.sort();
  }
  const fields = Object.entries(value).map(async ([key, field]) => [key, await view(field, dir)]);
  return Object.fromEntries(
    (await Promise.all(fields)).filter(([, field]) => typeof field !== 'function'),
  );
}

/** Stops a watcher of any kind. That of `promises.watch` checks its arguments on the first pull. */
async function stopWatching(watcher) {
  if (watcher.next) await Promise.race([watcher.next().then(() => watcher.return()), sleep(100)]);
  else watcher.close?.();
  return 'watching';
}

/** Makes one call in a fresh tree. Gives its result or error, and the tree afterwards. */
async function outcomeOf(fs, dir, form, name, argsFor) {
  for (const entry of nodeFs.readdirSync(dir)) nodeFs.rmSync(join(dir, entry), { recursive: true });
  plant(dir, TREE);
  const handle = await fs.promises.open(join(dir, 'file'), 'r+');
  const fd = fs.openSync(join(dir, 'file'), 'r+');
  const args = argsFor({ at: (path) => join(dir, path), fd });
  const run = {
    sync: () => fs[`${name}Sync`](...args),
    promise: () => fs.promises[name](...args),
    handle: () => handle[name](...args),
    plain: () => fs[name](...args),
    callback: () =>
      new Promise((resolve, reject) => {
        fs[name](...args, (error, value) => (error ? reject(error) : resolve(value)));
      }),
  }[form];
  let timer;
  const hang = new Promise((resolve) => {
    timer = setTimeout(resolve, PATIENCE_MS, 'never settled');
  });
  let result;
  try {
    const value = await Promise.race([run(), hang]);
    const isFd = name === 'open' && typeof value === 'number';
    if (name === 'watchFile') fs.unwatchFile(args[0]);
    const seen = name.startsWith('watch') ? stopWatching(value) : view(value, dir);
    result = isFd ? fs.closeSync(value) : await Promise.race([seen, hang]);
  } catch (error) {
    result = `failed with ${error.code ?? error.name}`;
  }
  await Promise.race([handle.close(), hang]);
  clearTimeout(timer);
  if (name !== 'close' || result !== undefined) fs.closeSync(fd);
  const entries = Object.entries(snapshot(dir)).map(([path, what]) => {
    const mode = nodeFs.lstatSync(join(dir, path)).mode & 0o777;
    return `${path} ${mode.toString(8)} ${JSON.stringify(what).replaceAll(dir, '')}`;
  });
  // The names that mkdtemp makes are random.
  if (name.startsWith('mkdtemp') && !`${result}`.startsWith('failed'))
    return { result: JSON.stringify(result).length, tree: entries.length };
  return { result, tree: entries.join('; ') };
}

function formsOf(name) {
  if (name === 'openAsBlob') return ['plain', ...(nodeFs.openAsBlobSync ? ['sync'] : [])];
  if (name === 'watch') return ['plain', 'promise'];
  if (/Stream$|watchFile$/.test(name)) return ['plain'];
  const members = {
    sync: nodeFs[`${name}Sync`],
    callback: nodeFs[name],
    promise: nodeFs.promises[name],
  };
  return Object.keys(members).filter((form) => members[form]);
}

const CASES = [
  ...Object.entries(MEMBER_CALLS).map(([label, call]) => [
    label,
    call,
    formsOf(label.split(' ')[0]),
  ]),
  ...Object.entries(HANDLE_CALLS).map(([label, call]) => [
    `${label} (FileHandle)`,
    call,
    ['handle'],
  ]),
].filter(([, , forms]) => forms.length > 0);

test.skipIf(!isLinux).each(CASES)('%s', { timeout: 300_000 }, async (label, call, forms) => {
  vi.spyOn(process, 'emitWarning').mockReturnValue();
  const [name] = label.split(' ');
  const top = plant(scratch('/dev/shm'), { ours: {}, them: {} });
  const root = openRoot(join(top, 'ours'), { hardLinks: 'allow' });
  const cwd = process.cwd();
  // Relative paths then mean the same to both.
  process.chdir(join(top, 'them'));
  onTestFinished(() => {
    root.close();
    process.chdir(cwd);
  });
  const differences = [];
  for (const form of forms) {
    for (const { place, value, argsFor } of variantsOf(call)) {
      if (mayStopNode({ name, form, place, value })) continue;
      const ours = await outcomeOf(root.fs, root.path, form, name, argsFor);
      const theirs = await outcomeOf(nodeFs, join(top, 'them'), form, name, argsFor);
      const about = { name, form, place, value, ours, theirs };
      if (inspect(ours) === inspect(theirs) || isKnownDifference(about)) continue;
      const part = inspect(ours.result) === inspect(theirs.result) ? 'tree' : 'result';
      const show = (each) => inspect(each, { breakLength: Infinity });
      differences.push(
        `${form} ${place}=${show(value)}: ${show(ours[part])}, not ${show(theirs[part])}`,
      );
    }
  }
  expect(differences.length, differences.join('\n')).toBe(0);
});
