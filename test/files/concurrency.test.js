import { once } from 'node:events';
import fs from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { lockHolder } from '../support/lock-holder.js';
import { isLinux } from '../support/platform.js';
import { setUp, snapshot } from '../support/scratch.js';
import { CHANGES, kill, markLine, runWriter, startWriter } from './writers.js';

const upTo = (count) => Array.from({ length: count }, (_, i) => i);
const lines = (count, end) =>
  upTo(count)
    .map((i) => `line ${i}${end}`)
    .join('');

test('200 edits at once all land, some through a link', async () => {
  const { root, dir } = setUp({ 'd/a': lines(200, '\n'), alias: { link: 'd/a' } });
  await Promise.all(upTo(200).map((i) => markLine(root, i % 3 ? 'd/a' : 'alias', i)));
  expect(snapshot(join(dir, 'd'))).toEqual({ a: lines(200, ' done\n') });
});

test('edits from several processes all land', async () => {
  const { dir } = setUp({ a: lines(60, '\n') });
  const mine = (writer) => upTo(20).map((i) => 3 * i + writer);
  await Promise.all(upTo(3).map((writer) => runWriter('mark', dir, 'a', ...mine(writer))));
  expect(snapshot(dir)).toEqual({ a: lines(60, ' done\n') });
});

test('of twenty writes against one version, exactly one wins', async () => {
  const { root, dir } = setUp({ a: 'start' });
  const { version } = await root.read('a');
  for (const [path, ifVersion] of [
    ['a', version],
    ['new/b', null],
  ]) {
    // Streams, which do not wait in line.
    const outcomes = await Promise.allSettled(
      upTo(20).map((i) => root.write(path, [`${i}`], { ifVersion })),
    );
    const winner = fs.readFileSync(join(dir, path), 'utf8');
    expect(outcomes.map(({ reason }) => reason?.code)).toEqual(
      upTo(20).map((i) => (`${i}` === winner ? undefined : 'version_conflict')),
    );
  }
});

test('changes to one path land in the order of the calls', async () => {
  const { root, dir } = setUp();
  await Promise.all([
    root.write('a', Buffer.alloc(3_000_000)),
    root.write('a', 'old'),
    CHANGES.edit(root, 'a'),
  ]);
  expect(snapshot(dir)).toEqual({ a: 'new' });
  // In a new process they also have to wait for their code to load.
  expect(await runWriter('inOrder', dir)).toBe('new');
});

test.skipIf(!isLinux)('writers give up on a lock that is never released', async () => {
  const { root, dir } = setUp({ a: 'old' });
  await lockHolder(dir);
  const waiting = upTo(200).map((i) =>
    CHANGES[i % 2 ? 'write' : 'edit'](root, 'a', { lockTimeout: 500, durable: false }),
  );
  const codes = (await Promise.allSettled(waiting)).map(({ reason }) => reason?.code);
  expect(new Set(codes)).toEqual(new Set(['lock_timeout']));
  expect(snapshot(dir)).toEqual({ a: 'old' });
});

test.skipIf(!isLinux)(
  'waiting takes no pool thread, and ends when the holder is killed',
  async () => {
    const { root, dir } = setUp();
    const holder = await lockHolder(dir);
    const waiting = upTo(16).map((i) => root.write(`${i}`, 'x'));
    await sleep(50);
    await root.write('elsewhere/a', 'x');
    expect(root.fs.readdirSync('.')).toEqual(['elsewhere']);
    await kill(holder);
    await Promise.all(waiting);
    expect(fs.readdirSync(dir)).toHaveLength(17);
  },
);

test("a live writer's temporary file is left alone", async () => {
  const { root, dir } = setUp();
  const writer = await startWriter('stall', dir);
  await root.write('d/b', 'B');
  writer.stdin.end();
  await once(writer, 'exit');
  expect(snapshot(join(dir, 'd'))).toEqual({ a: 'half', b: 'B' });
});

test("a killed writer's temporary file is hidden, swept, and no obstacle", async () => {
  const { root, dir } = setUp({ 'd/a': 'old' });
  await kill(await startWriter('stall', dir));
  expect(fs.readdirSync(join(dir, 'd'))).toHaveLength(2);
  expect(root.fs.readdirSync('d')).toEqual(['a']);
  await CHANGES.edit(root, 'd/a');
  expect(snapshot(join(dir, 'd'))).toEqual({ a: 'new' });

  await kill(await startWriter('stall', dir));
  root.fs.unlinkSync('d/a');
  root.fs.rmdirSync('d');
  expect(snapshot(dir)).toEqual({});
});
