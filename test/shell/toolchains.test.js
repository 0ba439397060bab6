import fs from 'node:fs';
import { join } from 'node:path';
import { afterEach, expect, test, vi } from 'vitest';
import { startRun, trying } from '../sandbox/running.js';
import { plant, scratch } from '../support/scratch.js';
import { onEachBackend } from './set-up.js';

const { PATH, HOME } = process.env;
afterEach(() => vi.stubEnv('PATH', PATH).stubEnv('HOME', HOME));

const says = (words) => `#!/bin/sh\necho ${words}\n`;
const SECRETS = [
  ...['.cargo/credentials.toml', '.npmrc', '.nvm/versions/node/v9/etc/npmrc', 'conda/.condarc'],
  ...['conda/conda-meta/state', 'conda/envs/other/x', 'brew/etc/my.cnf', 'brew/var/db'],
  ...['.pyenv/versions/3.9/pip.conf', '.sdkman/candidates/maven/3/conf/settings.xml'],
  ...['bin/personal', '.local/bin/personal'],
];
const PROGRAMS = {
  '.pyenv/shims/a': '#!/bin/sh\nexec "$PYENV_ROOT/versions/$(cat "$PYENV_ROOT/version")/bin/a"\n',
  '.pyenv/versions/3.9/bin/a': says('pyenv'),
  '.nvm/versions/node/v9/bin/b': says('nvm'),
  '.cargo/bin/c': '#!/bin/sh\nexec "$RUSTUP_HOME/toolchains/stable/bin/c"\n',
  '.rustup/toolchains/stable/bin/c': says('rustup'),
  'conda/bin/d': says('conda'),
  'brew/Cellar/e/1/bin/e': says('brew'),
  '.sdkman/candidates/maven/3/bin/f': says('sdkman'),
  '.local/share/uv/tools/g/bin/g': says('uv'),
};

/** A home directory with many managers, on the PATH of this process. */
function installManagers() {
  const home = plant(scratch(), {
    ...Object.fromEntries(SECRETS.map((path) => [path, '<settings><server>SECRET'])),
    ...PROGRAMS,
    '.pyenv/version': '3.9',
    '.nvm/versions/node/v9/include/node': {},
    'brew/bin/e': { link: '../Cellar/e/1/bin/e' },
    '.sdkman/candidates/maven/current': { link: '3' },
    '.local/bin/g': { link: '../share/uv/tools/g/bin/g' },
    // Something was once installed with the home directory itself as its prefix.
    'conda-meta': {},
  });
  for (const path of Object.keys(PROGRAMS)) fs.chmodSync(join(home, path), 0o755);
  const prefixes = ['.nvm/versions/node/v9', '.cargo', 'conda', 'brew', '.local', '.'];
  const directories = [...prefixes, '.sdkman/candidates/maven/current'].map((it) => `${it}/bin`);
  const path = ['.pyenv/shims', ...directories].map((directory) => join(home, directory));
  vi.stubEnv('HOME', home).stubEnv('PATH', `${path.join(':')}:/usr/bin:/bin`);
  return home;
}

onEachBackend('toolchains', () => {
  test("each manager's program is the same inside, read-only and without its settings", async () => {
    const home = installManagers();
    const shell = await (await startRun()).ws.sandbox();
    expect(await shell.exec('echo $(a; b; c; d; e; f; g)')).toMatchObject({
      stdout: 'pyenv nvm rustup conda brew sdkman uv\n',
      stderr: '',
    });
    const attempts = [...SECRETS.map((path) => `cat ${home}/${path}`), `touch ${home}/conda/bin/x`];
    expect((await shell.exec(trying(attempts))).stdout).toBe('done\n');
  });

  test('toolchains: false leaves them out', async () => {
    installManagers();
    const { ws } = await startRun();
    const { stdout } = await ws.exec(trying([...'abcdefg']), { toolchains: false });
    expect(stdout).toBe('done\n');
  });

  test("a link out of an installation shows nothing, and an input's source is none", async () => {
    const top = plant(scratch(), {
      'env/bin': {},
      'env/pyvenv.cfg': '',
      'env/lib': { link: '../private' },
      'private/secret': 'SECRET',
    });
    const tree = { bin: {}, 'conda-meta/a': '', 'my.key': 'SECRET' };
    const { ws, source } = await startRun(tree, { deny: ['*.key'] });
    vi.stubEnv('PATH', `${top}/env/bin:${source}/bin:${PATH}`);
    const shown = `cat ${top}/env/pyvenv.cfg`;
    const attempts = [shown, `cat ${top}/env/lib/secret`, `cat ${source}/my.key`];
    expect((await ws.exec(trying(attempts))).stdout).toBe(`${shown}\ndone\n`);
  });
});
