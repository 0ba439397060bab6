import fs from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { setUp, snapshot } from '../support/scratch.js';
import { filledWith, kill, runWriter, startWriter } from './writers.js';

const SLOW = 300_000;

test('8 processes that each add 500 reach 4,000', { timeout: SLOW }, async () => {
  const { dir } = setUp({ count: '0' });
  const conflicts = await Promise.all(
    Array.from({ length: 8 }, () => runWriter('increment', dir, 500)),
  );
  expect(snapshot(dir)).toEqual({ count: '4000' });
  expect(Math.max(...conflicts)).toBeGreaterThan(0);
});

test('of twenty processes that write against one version, exactly one wins', async () => {
  const { root, dir } = setUp({ a: 'start' });
  const { version } = await root.read('a');
  const outcomes = await Promise.all(
    Array.from({ length: 20 }, (_, i) => runWriter('claim', dir, version, i)),
  );
  expect(outcomes.filter((outcome) => outcome === 'version_conflict')).toHaveLength(19);
  expect(snapshot(dir)).toEqual({ a: `${outcomes.indexOf('done')}` });
});

test('a writer killed at 200 random moments leaves the old or the new', {
  timeout: SLOW,
}, async () => {
  const { root, dir } = setUp();
  let leftovers = 0;
  for (const delay of fc.sample(fc.nat(15), { seed: 4, numRuns: 200 })) {
    const writer = await startWriter('churn', dir);
    await sleep(delay);
    await kill(writer);
    const content = fs.readFileSync(join(dir, 'a'));
    expect([...'xyz'].some((letter) => content.equals(filledWith(letter)))).toBe(true);
    expect(root.fs.readdirSync('.')).toEqual(['a']);
    leftovers += fs.readdirSync(dir).length - 1;
    await root.write('a', 'next', { lockTimeout: 0 });
    expect(fs.readdirSync(dir)).toEqual(['a']);
  }
  expect(leftovers).toBeGreaterThan(10);
});
