// Archives from the programs that people use, against what tar and unzip make of them.

import { randomBytes } from 'node:crypto';
import fs from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { isLinux } from '../support/platform.js';
import { plant, scratch, setUp } from '../support/scratch.js';
import { describeTree, sh, TAR, UNZIP } from './reference.js';

const LONG = `${'long-directory/'.repeat(8)}${'n'.repeat(60)}.txt`;

function project() {
  const dir = plant(scratch(), {
    'package.json': '{ "name": "sample", "version": "1.0.0" }',
    'lib/cli.js': '#!/usr/bin/env node\n',
    'bin/cli': { link: '../lib/cli.js' },
    dangling: { link: 'nowhere' },
    'with space/日記 é.txt': 'crlf\r\n',
    'empty.txt': '',
    'empty directory': {},
    'random.bin': randomBytes(1_300_000),
    [LONG]: 'long',
  });
  fs.chmodSync(join(dir, 'lib/cli.js'), 0o755);
  fs.linkSync(join(dir, 'empty.txt'), join(dir, 'second-name'));
  return dir;
}

async function expectSameTree(source, make, unpack) {
  const { root, dir } = setUp({ theirs: {} });
  const archive = join(dir, 'archive.x');
  sh(make, source, archive);
  sh(unpack, join(dir, 'theirs'), archive);
  await root.extract('archive.x', 'ours');
  const theirs = describeTree(join(dir, 'theirs'));
  expect(Object.keys(theirs)).not.toEqual([]);
  expect(describeTree(join(dir, 'ours'))).toEqual(theirs);
}

const AFTER_SCRIPT = `zip -qry "$1.zip" .; echo '#!/bin/sh' | cat - "$1.zip"`;
const COMMIT = 'git init -q; git add -A; git -c user.name=t -c user.email=t@t commit -qm t';
const python = (setting, method, target = 'sys.argv[1]') => `python3 -c '
import os, sys, zipfile
${setting}
with zipfile.ZipFile(${target}, "w", zipfile.${method}) as archive:
    for top, folders, files in os.walk("."):
        for path in (os.path.join(top, name) for name in folders + files):
            if os.path.exists(path): archive.write(path)
' "$1"`;

describe.skipIf(!isLinux)('the tree is the same as with tar and unzip', () => {
  test.each([
    ['GNU tar', 'tar --format=gnu -cf "$1" .', TAR],
    ['GNU tar, gzipped', 'tar -czf "$1" *', TAR],
    ['GNU tar, xz', 'tar -cJf "$1" .', TAR],
    ['GNU tar, bzip2', 'tar -cjf "$1" .', TAR],
    ['GNU tar, zstd', 'tar --zstd -cf "$1" .', TAR],
    ['GNU tar, pax', 'tar --format=pax -cf "$1" .', TAR],
    ['GNU tar, ustar', 'tar --format=ustar -cf "$1" .', TAR],
    ['GNU tar, v7', 'tar --format=v7 --exclude=long-directory -cf "$1" .', TAR],
    ['GNU tar, appended to', 'tar -cf "$1" lib; echo more >>lib/cli.js; tar -rf "$1" lib', TAR],
    ['git archive, tar.gz', `${COMMIT}; git archive --format=tar.gz --prefix=p/ HEAD >"$1"`, TAR],
    ['git archive, zip', `${COMMIT}; git archive --format=zip HEAD >"$1"`, UNZIP],
    ['npm pack', 'mv "$(npm pack --offline --no-update-notifier --cache .npm -s)" "$1"', TAR],
    ['Info-ZIP', 'zip -qry "$1" .', UNZIP],
    ['Info-ZIP, zip64', 'zip -qry -fz "$1" .', UNZIP],
    // Debian's zip refuses to write a link to a pipe.
    ['Info-ZIP, to a pipe', 'zip -qr - . -x dangling | cat >"$1"', UNZIP],
    ['Info-ZIP, after a script', `${AFTER_SCRIPT} >"$1"`, `${UNZIP} || [ $? = 1 ]`],
    [
      'Info-ZIP, after a script, with offsets adjusted',
      `${AFTER_SCRIPT} >"$1"; zip -qA "$1"`,
      UNZIP,
    ],
    ['Info-ZIP, before a newline', 'zip -qry "$1" .; echo >>"$1"', UNZIP],
    ['zipfile, stored', python('', 'ZIP_STORED'), UNZIP],
    [
      'zipfile, zip64',
      python('zipfile.ZIP64_LIMIT, zipfile.ZIP_FILECOUNT_LIMIT = 99, 5', 'ZIP_DEFLATED'),
      UNZIP,
    ],
    ['zipfile, to a pipe', `${python('', 'ZIP_DEFLATED', 'sys.stdout.buffer')} | cat >"$1"`, UNZIP],
  ])('%s', (_, make, unpack) => expectSameTree(project(), make, unpack));

  test.each([
    '--format=gnu',
    '--format=pax',
    '--format=pax --sparse-version=0.1',
    '--format=pax --sparse-version=0.0',
  ])(
    'GNU tar %s, with holes, long links, old times and names that are not UTF-8',
    async (format) => {
      const dir = plant(scratch(), { [LONG]: '', far: { link: LONG }, old: '' });
      fs.writeFileSync(Buffer.from(`${dir}/Gr\xfc\xdfe`, 'latin1'), 'latin');
      fs.utimesSync(join(dir, 'old'), new Date(-1e9), new Date(-1e9));
      const holes = fs.openSync(join(dir, 'holes'), 'w');
      for (let i = 1; i < 60; i++) fs.writeSync(holes, `data ${i}`, i * 40_000);
      fs.ftruncateSync(holes, 3_000_000);
      fs.closeSync(holes);
      await expectSameTree(dir, `tar -S ${format} -cf "$1" .`, TAR);
    },
  );
});
