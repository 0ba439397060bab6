import fs from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { hasSandbox } from '../sandbox/running.js';
import { startService } from './service.js';

describe.skipIf(!hasSandbox)('examples/web-service.js', () => {
  test('converts an upload, and its link works after the workspace is gone', async () => {
    const { dir, linkTo } = await startService();
    const link = await linkTo('notes; $(x).csv', 'a,b\r\n1,2\r\n');
    expect(fs.readdirSync(join(dir, 'runs'))).toEqual([]);
    const response = await fetch(link);
    expect(response.headers.get('content-type')).toBe('text/csv');
    expect(await response.text()).toBe('a,b\n1,2\n');
  });

  test('refuses a link that was changed or has expired', async () => {
    const link = await (await startService({ linkSeconds: -1 })).linkTo('a.txt', 'a');
    expect((await fetch(link)).status).toBe(410);
    for (const changed of [link.replace('until=', 'until=9'), link.slice(0, -2)])
      expect((await fetch(changed)).status).toBe(403);
  });

  test('answers 422 when verification fails', async () => {
    const response = await (await startService()).post('a.bin', 'a\0b');
    expect([response.status, await response.json()]).toEqual([
      422,
      { error: 'verification_failed' },
    ]);
  });
});
