import { spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer, request } from 'node:http';
import { createRequire } from 'node:module';
import { text } from 'node:stream/consumers';
import { expect, onTestFinished, test } from 'vitest';
import { tenantFiles } from '../examples/tenant-files.js';
import { isWindows } from './support/platform.js';
import { plant, scratch, setUp, snapshot } from './support/scratch.js';

test('the handler stores and serves a tenant’s own files, and no others', async () => {
  const tree = { 'one/link': { link: '../two/private.txt' }, 'two/private.txt': 'PRIVATE' };
  const { root, dir } = setUp(tree);
  const server = createServer(tenantFiles(root, () => 'one')).listen(0, '127.0.0.1');
  onTestFinished(() => server.close());
  await once(server, 'listening');
  async function send(method, path, body) {
    const sent = request({
      host: '127.0.0.1',
      port: server.address().port,
      method,
      path,
      agent: false,
    });
    const [response] = await once(sent.end(body), 'response');
    return [response.statusCode, await text(response)];
  }

  expect(await send('PUT', '/a%20b/c.txt', 'mine')).toEqual([201, '']);
  expect(await send('GET', '/a%20b/c.txt')).toEqual([200, 'mine']);
  for (const path of ['/missing', '/a%20b']) expect(await send('GET', path)).toEqual([404, '']);
  for (const path of [
    '/../two/private.txt',
    '/%2e%2e%2ftwo%2fprivate.txt',
    `/${dir}/two/private.txt`,
    '/link',
    '/.env',
  ]) {
    expect([await send('GET', path), await send('PUT', path, 'x')]).toEqual([
      [403, ''],
      [403, ''],
    ]);
  }
  expect(await send('GET', '/a%00b')).toEqual([400, '']);
  expect(snapshot(dir)).toEqual({
    ...tree,
    one: {},
    two: {},
    'one/a b': {},
    'one/a b/c.txt': 'mine',
  });
});

test.skipIf(isWindows)('the documented lint rule finds leftover imports', () => {
  const [, config] = /```json\n(.*?)```/s.exec(readFileSync('docs/roots.md', 'utf8'));
  const dir = plant(scratch(), {
    'biome.json': config,
    'a.js': "export { readFile } from 'node:fs/promises';",
    'b.js': "import fs from 'fs';\nfs.rm();",
    'clean.js': "import { fs } from './storage.js';\nfs.rm();",
  });
  const biome = createRequire(import.meta.url).resolve('@biomejs/biome/bin/biome');
  // By the Node on PATH: the linter is a binary for this machine, even when the suite is emulated.
  const { stdout } = spawnSync(biome, ['lint', '--reporter=github'], {
    cwd: dir,
    encoding: 'utf8',
  });
  expect(
    [...stdout.matchAll(/noRestrictedImports,file=(?:.*\/)?(\w+\.js)/g)]
      .map((match) => match[1])
      .sort(),
  ).toEqual(['a.js', 'b.js']);
});
