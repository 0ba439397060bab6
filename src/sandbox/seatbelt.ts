// macOS: a view becomes a profile for sandbox-exec.
import { randomUUID } from 'node:crypto';
import { tmpdir } from 'node:os';
import { basename, dirname } from 'node:path';
import { mkdirs } from '../guard/entries.js';
import { symlink } from '../guard/naming.js';
import { realPathOf } from '../guard/trusted.js';
import type { Task } from '../native/task.js';
import { removeTree } from '../tree/remove.js';
import { host } from './host.js';
import { afterEnv, type Sandbox, unavailable } from './job.js';
import { profileOf } from './profile.js';
import { systemView } from './system.js';
import { arrange, type Mount, type View } from './view.js';

function program(view: View, network: boolean): string[] {
  const { text, parameters } = profileOf(view, network);
  return ['/usr/bin/sandbox-exec', '-p', text, ...parameters.flatMap((each) => ['-D', each])];
}

/**
 * Seatbelt cannot show one directory in place of another. So the one that is replaced is denied,
 * and the command starts in `stand`, where links have its name and those of its neighbours.
 */
function* standIn(mounts: Mount[], replaced: Mount, stand: string): Task<Mount[]> {
  yield* mkdirs(host(), stand, 0o700);
  for (const { path, source = path } of mounts) {
    if (dirname(path) === dirname(replaced.path))
      yield* symlink(host(), source, `${stand}/${basename(path)}`);
  }
  return [
    { ...replaced, access: 'none' },
    { ...replaced, path: replaced.source as string },
    { path: stand, access: 'read', isDirectory: true },
  ];
}

export const seatbelt: Sandbox = {
  name: 'seatbelt',

  prepare({ view, env, argv, cwd, network }, lifeline) {
    const own = `${realPathOf(tmpdir()).real}/rootguard-${randomUUID()}`;
    const places = { HOME: `${own}/home`, TMPDIR: `${own}/tmp` };
    for (const path of Object.values(places)) host().sync(mkdirs(host(), path, 0o700));
    const mounts: Mount[] = [...view.mounts, { path: own, access: 'write', isDirectory: true }];
    const replaced = mounts.find(({ source }) => source);
    const start = replaced ? `${own}/run` : cwd;
    if (replaced) mounts.push(...host().sync(standIn(mounts, replaced, start)));
    return {
      // The directory and the environment take effect only inside the sandbox.
      argv: [
        ...program({ ...view, mounts }, network),
        ...['/bin/sh', '-c', `cd "$0" && exec /usr/bin/env -i "$@" ${lifeline}>&-`, start],
        ...Object.entries({ ...places, ...env }).map(([name, value]) => `${name}=${value}`),
        ...afterEnv(argv),
      ],
      extras: [],
      // A process that left its group may still be writing there; the system clears what is left.
      ended: () =>
        host()
          .async(removeTree(host(), own, { reclaim: true }))
          .catch(() => {}),
    };
  },

  check(attempt) {
    const failure = attempt([...program(arrange(systemView()), false), '/bin/sh', '-c', ':']);
    if (failure === undefined) return;
    throw unavailable(failure, 'Seatbelt cannot be nested: run this outside any other sandbox.');
  },
};
