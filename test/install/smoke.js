// A short run for runtimes that cannot run the suite. It throws unless all is well.
import assert from 'node:assert/strict';
import { mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { openRoot } from 'rootguard';

const top = mkdtempSync(join(tmpdir(), 'rootguard-smoke-'));
try {
  mkdirSync(join(top, 'root'));
  writeFileSync(join(top, 'secret.txt'), 'SECRET');
  symlinkSync('../secret.txt', join(top, 'root/link'));
  const root = openRoot(join(top, 'root'), { deny: ['.env'] });
  const { fs } = root;

  const { version } = await root.write('a/b.txt', 'one');
  await root.edit('a/b.txt', [{ oldText: 'one', newText: 'two' }], { ifVersion: version });
  assert.equal(await fs.promises.readFile('a/b.txt', 'utf8'), 'two');
  assert.equal(await text(fs.createReadStream('a/b.txt')), 'two');
  const stats = fs.statSync('a/b.txt');
  assert.deepEqual([stats.isFile(), stats.size], [true, 3]);
  assert.ok(Math.abs(stats.mtimeMs - Date.now()) < 600_000);
  assert.deepEqual(fs.readdirSync('a'), ['b.txt']);

  assert.throws(() => fs.readFileSync('missing'), { code: 'ENOENT' });
  assert.throws(() => fs.readFileSync('link'), { code: 'EACCES', reason: 'outside' });
  assert.throws(() => fs.writeFileSync('.env', ''), { code: 'EACCES', reason: 'denied' });
  await fs.promises.rm('a', { recursive: true });
  assert.deepEqual(fs.readdirSync('.'), ['link']);
  root.close();
  console.log('ok');
} finally {
  rmSync(top, { recursive: true });
}
