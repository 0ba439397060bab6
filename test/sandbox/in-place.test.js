// openSandbox, whose tree others may change while its commands run.
import { once } from 'node:events';
import fs from 'node:fs';
import { join } from 'node:path';
import { openSandbox } from 'rootguard/sandbox';
import { describe, expect, onTestFinished, test } from 'vitest';
import { isLinux } from '../support/platform.js';
import { failureOf, plant, setUp, snapshot } from '../support/scratch.js';
import { finished, hasSandbox, trying } from './running.js';

async function open(tree, rules, narrow = (root) => root) {
  const made = setUp(tree, rules);
  const sandbox = await openSandbox(narrow(made.root), { toolchains: false });
  onTestFinished(() => sandbox.close());
  /** Expects exactly the attempts in `allowed` to succeed. */
  const allows = async (allowed, refused) =>
    expect((await sandbox.exec(trying([...refused, ...allowed]))).stdout).toBe(
      [...allowed, 'done\n'].join('\n'),
    );
  return { ...made, sandbox, allows };
}

const rename = (from, to) => `perl -e 'rename "${from}", "${to}" or die'`;

describe.skipIf(!hasSandbox)('on a root', () => {
  test("commands work in place, under its rules and its parents'", async () => {
    const tree = {
      'p/src/a': '',
      'p/src/key.PEM': '',
      'p/src/b.lock': '',
      'p/docs/c': '',
      'q/d': '',
    };
    const { allows, dir, outside } = await open(tree, { deny: ['*.{pem,key}'] }, (root) =>
      root.sub('p', { writable: ['src'], readOnly: ['*.lock'] }),
    );
    await allows(
      ['echo x >src/a', 'cat src/b.lock docs/c', 'cp /bin/sh src/sh'],
      ['cat src/key.PEM', 'echo x >src/b.lock', 'touch docs/e', 'cat ../q/d', `ls ${outside}`],
    );
    expect(fs.readFileSync(join(dir, 'p/src/a'), 'utf8')).toBe('x\n');
  });

  test('no command starts once it is closed', async () => {
    const { root, sandbox } = await open();
    root.close();
    expect((await failureOf(() => sandbox.exec('true'))).code).toBe('invalid_state');
    expect((await failureOf(() => openSandbox({}))).code).toBe('invalid_option');
  });
});

describe.skipIf(!isLinux)('on a root, under the broker', () => {
  test('a program that is built beside a denied file runs', async () => {
    const { allows } = await open({ '.env': 'SECRET' }, { deny: ['.env'] });
    await allows(['cp /bin/true built && ./built'], ['cat .env']);
  });

  test('rules cover names that are made later, in any case or Unicode form', async () => {
    const { allows, dir } = await open(
      {},
      { deny: ['.env', 'cl\u00e9s', 'key'], readOnly: ['.git'] },
    );
    const names = ['.env', '.ENV', 'cle\u0301s', '\u212aey', '.g\u200cit', '.rootguard-x'];
    await allows(
      ['touch .envy', 'mkdir \u65e5\u8a18'],
      names.flatMap((name) => [
        `touch ${name}`,
        `mkdir ${name}`,
        `touch a; mv a ${name}`,
        `ln -s a ${name}`,
      ]),
    );
    expect(fs.readdirSync(dir).sort()).toEqual(['.envy', 'a', '\u65e5\u8a18']);
  });

  test('a denied file stays hidden when an editor replaces it, even from who holds the old one', async () => {
    const { sandbox, dir } = await open({ '.env': 'SECRET' }, { deny: ['.env'] });
    const script = `import os
old = os.open('.env', os.O_PATH)
input('held')
for path in '.env', f'/proc/self/fd/{old}':
    try: print(open(path).read())
    except PermissionError: print('refused')`;
    const child = sandbox.spawn('/usr/bin/python3', ['-c', script]);
    await once(child.stdout, 'data');
    fs.renameSync(join(plant(dir, { saved: 'SECRET' }), 'saved'), join(dir, '.env'));
    child.stdin.end('\n');
    expect((await finished(child)).stdout).toBe('refused\nrefused\n');
  });

  test('no rename or link takes entries out from under a rule', async () => {
    const tree = { 'p/.git/hooks/h': 'SECRET', 'dir/hooks/h': '', file: '' };
    const { allows } = await open(tree, { deny: ['.git/hooks'] });
    await allows(
      [rename('p', 'p2'), rename('file', '.git')],
      [
        rename('p/.git', 'p/old'),
        rename('dir', '.git'),
        'ln -s dir .git',
        'mv p "$TMPDIR/p" && cat "$TMPDIR/p/.git/hooks/h"',
      ],
    );
  });

  test.each([
    ['read', ['cat shared', 'rm shared'], ['echo x >>shared', 'chmod 600 shared', 'touch shared']],
    ['deny', ['rm shared'], ['cat shared', 'echo x >>shared']],
  ])(
    'with hardLinks: %s, a file with a second name is not changed in place',
    async (hardLinks, allowed, refused) => {
      const { allows, dir, outside } = await open({}, { hardLinks });
      for (const name of ['shared', 'held', 'moved'])
        fs.linkSync(join(outside, 'secret.txt'), join(dir, name));
      const tricks = [
        'ln shared "$TMPDIR/l" && echo x >>"$TMPDIR/l"',
        `perl -e 'rename "moved", "$ENV{TMPDIR}/m" or die'`,
        'rm moved; exec 3<held; rm held; echo x >>/dev/fd/3',
      ];
      await allows(allowed, [...refused, ...tricks]);
      expect(snapshot(outside)).toEqual({ 'secret.txt': 'SECRET' });
    },
  );

  test('nor once the name inside is gone, and the one outside is its last', async () => {
    const { allows, dir, outside } = await open();
    fs.linkSync(join(outside, 'secret.txt'), join(dir, 'held'));
    await allows([], ['exec 3<held; rm held; echo x >>/dev/fd/3']);
    expect(snapshot(outside)).toEqual({ 'secret.txt': 'SECRET' });
  });

  test('the mistakes of other resolvers lead nowhere', async () => {
    const tree = { out: { link: '../outside' }, dangling: { link: '../outside/new' }, 'd/f': '' };
    const { allows, outside } = await open(tree);
    const perl = (code) => `perl -MFcntl -e '${code} or die'`;
    await allows(
      ['chmod 100 d && cat d/f && chmod 700 d'],
      [
        ...['out/', 'out/.', '../', 'd/../../'].flatMap((path) => [
          perl(`sysopen F, "${path}", O_NOFOLLOW`),
          `chmod 700 ${path}`,
        ]),
        perl('sysopen F, "dangling", O_CREAT | O_EXCL | O_WRONLY'),
        ...['echo x >dangling', 'mkdir dangling/', 'cd out && cat secret.txt', 'cd out && ls'],
        'cat /proc/$PPID/fd/0 /proc/$PPID/../self/root/../etc/shadow',
      ],
    );
    expect(snapshot(outside)).toEqual({ 'secret.txt': 'SECRET' });
  });
});
