import nodeFs from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { isWindows } from '../support/platform.js';
import { failureOf, plant, refused, setUp } from '../support/scratch.js';

function heard(watcher) {
  const names = new Set();
  watcher.on('change', (_, name) => names.add(name.replaceAll('\\', '/')));
  onTestFinished(() => watcher.close());
  return names;
}

const until = (names, name) =>
  expect.poll(() => [...names], { timeout: 20_000, interval: 10 }).toContain(name);

test('a recursive watch reports new directories, and nothing that is denied', async () => {
  const { fs, dir } = setUp({ old: {}, secrets: {} }, { deny: ['.env', 'secrets'] });
  const names = heard(fs.watch('.', { recursive: true }));
  plant(dir, {
    '.env': '',
    'secrets/key': '',
    'old/.env': '',
    '.rootguard-1': '',
    'new/deep/a': '',
  });
  await until(names, 'new/deep/a');
  plant(dir, { 'new/deep/b': '' });
  await until(names, 'new/deep/b');
  expect([...names].sort()).toEqual(['new', 'new/deep', 'new/deep/a', 'new/deep/b']);
});

test('a watch on a file reports it by its own name', async () => {
  const { fs } = setUp({ 'd/a.txt': '' });
  const names = heard(fs.watch('d/a.txt'));
  fs.writeFileSync('d/a.txt', 'new');
  await until(names, 'a.txt');
});

test.skipIf(isWindows)('a directory that is moved out of the root says no more', async () => {
  const { fs, dir, outside } = setUp({ d: {} });
  const [names, all] = [heard(fs.watch('d')), heard(fs.watch('.', { recursive: true }))];
  nodeFs.renameSync(join(dir, 'd'), join(outside, 'd'));
  plant(outside, { 'd/SECRET': '' });
  await new Promise((resolve) => setTimeout(resolve, 200));
  plant(dir, { last: '' });
  await until(all, 'last');
  expect([...names, ...all].filter((name) => name.includes('SECRET'))).toEqual([]);
});

test.skipIf(isWindows)(
  'a recursive watch never attaches outside while a directory is being swapped',
  async () => {
    const { fs, dir, outside } = setUp({ 'd/sub': {}, link: { link: '../outside' } });
    plant(outside, { sub: {} });
    const names = heard(fs.watch('.', { recursive: true }));
    for (let i = 0; i < 200; i++) {
      // Between these turns of the event loop, the watcher is at every stage of attaching.
      for (const [from, to] of [
        ['d', 'aside'],
        ['link', 'd'],
        ['aside', 'link'],
      ])
        nodeFs.renameSync(join(dir, from), join(dir, to));
      plant(outside, { [`SECRET-${i}`]: '', [`sub/SECRET-${i}`]: '' });
      for (let turn = 0; turn < i % 20; turn++) await new Promise(setImmediate);
    }
    await until(names, 'link');
    expect([...names].filter((name) => name.includes('SECRET'))).toEqual([]);
  },
);

test('watching what is outside or denied is refused', async () => {
  const { fs } = setUp({ '.env': '' }, { deny: ['.env'] });
  for (const [path, reason] of [
    ['../outside', 'outside'],
    ['.env', 'denied'],
  ]) {
    for (const watch of [
      () => fs.watch(path),
      () => fs.watchFile(path, () => {}),
      () => fs.promises.watch(path).next(),
    ]) {
      expect(await failureOf(watch)).toMatchObject(refused(reason));
    }
  }
});

test.skipIf(isWindows)('to watchFile, a file that becomes a link out has gone', async () => {
  const { fs, dir } = setUp({ a: 'A', link: { link: '../outside/secret.txt' } });
  const sizes = [];
  fs.watchFile('a', { interval: 5 }, (now, before) => sizes.push([now.size, before.size]));
  await fs.promises.readFile('a');
  await new Promise((resolve) => setTimeout(resolve, 50));
  nodeFs.renameSync(join(dir, 'link'), join(dir, 'a'));
  await expect.poll(() => sizes).toEqual([[0, 1]]);
  fs.unwatchFile('a');
});
