import { execFileSync, spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { isLinux } from '../support/platform.js';
import { setUp } from '../support/scratch.js';

const hasAclTools = isLinux && spawnSync('setfacl', ['--version']).status === 0;

test.skipIf(!hasAclTools)(
  'a replaced file keeps its ACL, and gains none from its directory',
  async () => {
    const { root, dir } = setUp({ shared: 'old', plain: 'old' });
    const aclOf = (name) =>
      String(execFileSync('getfacl', ['--omit-header', '--numeric', name], { cwd: dir }));
    execFileSync('setfacl', ['--set', 'u::rw,u:1234:rw,g::-,o::-', join(dir, 'shared')]);
    execFileSync('setfacl', ['--default', '--modify', 'u:4321:rw', dir]);
    const before = ['shared', 'plain'].map(aclOf);
    await root.write('shared', 'new');
    await root.edit('plain', [{ oldText: 'old', newText: 'new' }]);
    expect(['shared', 'plain'].map(aclOf)).toEqual(before);
    expect(before[0]).toContain('user:1234:rw-');
  },
);
