import fs from 'node:fs';
import { expect, test } from 'vitest';
import { hasSandbox } from '../sandbox/running.js';
import { plant, scratch, snapshot } from '../support/scratch.js';
import { shellIn } from './shell.js';

test.skipIf(!hasSandbox)(
  "the README's wrap keeps an agent's change until it is applied",
  async () => {
    const [, typed] = /^npx rootguard (wrap .*)/m.exec(fs.readFileSync('README.md', 'utf8'));
    const bin = plant(scratch(), { 'my-agent': '#!/bin/sh\necho "$API_KEY" > a.txt\n' });
    fs.chmodSync(`${bin}/my-agent`, 0o755);
    const variables = { PATH: `${bin}:${process.env.PATH}`, API_KEY: 'key' };
    const { rootguard, cwd } = shellIn({ 'a.txt': 'old' }, variables);

    expect(await rootguard(...typed.split(' '))).toMatchObject({ code: 0 });
    expect(snapshot(cwd)).toEqual({ 'a.txt': 'old' });
    expect(await rootguard('apply')).toMatchObject({ code: 0 });
    expect(snapshot(cwd)).toEqual({ 'a.txt': 'key\n' });
  },
);
