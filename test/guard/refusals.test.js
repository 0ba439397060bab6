import { subscribe, unsubscribe } from 'node:diagnostics_channel';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { failureOf, setUp } from '../support/scratch.js';

function published() {
  const heard = [];
  const hear = (refusal) => heard.push(refusal);
  subscribe('rootguard:refusal', hear);
  onTestFinished(() => unsubscribe('rootguard:refusal', hear));
  return heard;
}

test('a refusal names the root or sub that made it, however deep the call went', async () => {
  const { root, fs, dir } = setUp(
    { 'a/b/.env': '', 'c/f': '', 'a/f': '' },
    { deny: ['.env'], readOnly: ['/a/f'] },
  );
  const heard = published();
  const sub = root.sub('a');
  await failureOf(() => fs.rmSync('a', { recursive: true }));
  await failureOf(() => sub.fs.readFileSync('../c/f'));
  const fd = fs.openSync('a/f');
  await failureOf(() => fs.fchmodSync(fd, 0o600));
  fs.closeSync(fd);
  expect(heard.map((refusal) => refusal.root)).toEqual([dir, join(dir, 'a'), dir]);
  expect(heard.filter((refusal) => 'run' in refusal || 'probe' in refusal)).toEqual([]);
});

test.each([
  ['statSync', '..', true],
  ['readFileSync', '../package.json', true],
  ['statSync', '../../node_modules/left-pad/index.js', true],
  ['readFileSync', '../.babelrc.json', true],
  ['readdirSync', '..', undefined],
  ['mkdirSync', '../node_modules', undefined],
  ['unlinkSync', '../package.json', undefined],
  ['readFileSync', '../.npmrc', undefined],
  ['readFileSync', '../.git/config', undefined],
  ['statSync', '../outside', undefined],
  ['readFileSync', '../outside/package.json', undefined],
  ['readFileSync', '../node_modules/../outside/secret.txt', undefined],
])('%s of %s is refused, with probe: %s', async (call, path, probe) => {
  const { fs, dir } = setUp();
  const heard = published();
  await failureOf(() => fs[call](path));
  await failureOf(() => fs[call](join(dir, path)));
  expect(heard.map((each) => [each.reason, each.probe])).toEqual([
    ['outside', probe],
    ['outside', probe],
  ]);
});

test('a link that leads to a project file above the root is no probe', async () => {
  const { fs } = setUp({ 'package.json': { link: '../package.json' } });
  expect(await failureOf(() => fs.readFileSync('package.json'))).not.toHaveProperty('probe');
});
