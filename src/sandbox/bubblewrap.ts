// Linux: a view becomes mounts in fresh namespaces.
import { addon } from '../native/addon.js';
import { toBytes, toNative } from '../native/names.js';
import { Flag, type Handle, Op, type Result } from '../native/table.js';
import { errorOf, hasFailed } from '../tree/each.js';
import { host } from './host.js';
import { afterEnv, type Job, type Launch, type Sandbox, unavailable } from './job.js';
import { keyringFilter } from './keyring.js';
import { inheritable, namespaceEnded } from './proc.js';
import type { Mount } from './view.js';

const HOME = '/tmp/home';

// There is no --new-session: the launcher has already left the terminal's session, and one process
// group lets a single signal end the sandbox even while it is being set up.
// In a user namespace of its own, a command could detach a mount and rename what it protects.
const ISOLATION = '--unshare-all --unshare-user --disable-userns --cap-drop ALL --die-with-parent';
const PRIVATE = `--proc /proc --dev /dev --perms 1777 --tmpfs /tmp --perms 0700 --dir ${HOME}`;

// Root owns the host's device nodes even without capabilities, and could change their modes.
// bubblewrap cannot bind a device read-only, but it keeps that flag from the mount it binds from.
// A standard stream that is ignored is the host's /dev/null too, so it is opened again.
const READ_ONLY_DEVICES = [
  ...['unshare', '--user', '--map-root-user', '--mount', '/bin/sh', '-c'],
  [
    'mount -n -o remount,bind,ro /dev || exit',
    ...[0, 1, 2].map((fd) => `[ /proc/self/fd/${fd} -ef /dev/null ] && exec ${fd}<>/dev/null`),
    'exec "$0" "$@"',
  ].join('\n'),
];

const INSTALL =
  'Install bubblewrap 0.12 or later: apt install bubblewrap, dnf install bubblewrap or apk add bubblewrap.';
const NAMESPACES =
  'bubblewrap needs user namespaces. In Docker, add --security-opt seccomp=unconfined --security-opt apparmor=unconfined --security-opt systempaths=unconfined. ' +
  'On Ubuntu, load the AppArmor profile bwrap-userns-restrict. Elsewhere, see that the sysctl user.max_user_namespaces is above 0.';

function program(): string[] {
  const asRoot = process.geteuid?.() === 0;
  return [...(asRoot ? READ_ONLY_DEVICES : []), 'bwrap', ...ISOLATION.split(' ')];
}

/** Opens a mount's source without following any link, so that none can redirect the mount. */
function openSource({ path, source = path, isDirectory }: Mount): Handle {
  const flags = isDirectory ? Flag.Directory : Flag.Read | Flag.File;
  const result: Result = addon.run(Op.open, host().handle, toNative(source.slice(1)), flags);
  if (hasFailed(result)) throw errorOf(result, 'open', host(), source);
  return result as Handle;
}

/** `handOver` gives the number by which bubblewrap will know a mount's source. */
function setUp({ view, env, cwd, network }: Job, handOver: (mount: Mount) => number): string[] {
  const options = PRIVATE.split(' ');
  const sealed = ['/proc', '/'];
  for (const mount of view.mounts) {
    const { path, access } = mount;
    if (path === '/proc') continue;
    if (access === 'read' && mount.isSystem) options.push('--ro-bind', path, path);
    else if (access === 'read') options.push('--ro-bind-fd', `${handOver(mount)}`, path);
    else if (access === 'write') options.push('--bind-fd', `${handOver(mount)}`, path);
    // A device on a mount without devices cannot be opened.
    else if (!mount.isDirectory) options.push('--ro-bind', '/dev/null', path);
    else {
      options.push('--perms', access === 'none' ? '0111' : '0555', '--tmpfs', path);
      sealed.push(path);
    }
  }
  for (const { path, real } of view.aliases) options.push('--symlink', real, path);
  for (const path of sealed) options.push('--remount-ro', path);
  for (const [name, value] of Object.entries({ HOME, TMPDIR: '/tmp', ...env }))
    options.push('--setenv', name, value);
  if (network) options.push('--share-net');
  return [...options, '--chdir', cwd];
}

export const bubblewrap: Sandbox = {
  name: 'bubblewrap',

  prepare(job, lifeline) {
    const sources: Handle[] = [];
    const closeSources = (): void => {
      for (const handle of sources) addon.run(Op.close, handle);
    };
    try {
      const options = setUp(job, (mount) => lifeline + 2 + sources.push(openSource(mount)));
      const extras: Launch['extras'] = [
        toBytes(`${options.join('\0')}\0`),
        keyringFilter(),
        ...sources.map((handle) => addon.run(Op.descriptor, handle) as number),
      ];
      // Node cannot close a descriptor in a child, but it can put an empty pipe in its place.
      for (const fd of host().sync(inheritable())) {
        if (fd > lifeline) extras[fd - lifeline - 1] ??= Buffer.alloc(0);
      }
      return {
        // On a pipe, names keep their bytes and the environment stays out of the process list.
        argv: [
          ...program(),
          ...['--info-fd', `${lifeline}`, '--args', `${lifeline + 1}`],
          ...['--seccomp', `${lifeline + 2}`],
          ...['/usr/bin/env', ...afterEnv(job.argv)],
        ],
        extras,
        started: closeSources,
        ended: namespaceEnded,
      };
    } catch (error) {
      closeSources();
      throw error;
    }
  },

  check(attempt) {
    const plain = [...program(), '--ro-bind', '/', '/', ...PRIVATE.split(' ')];
    const failure = attempt([...plain, '/bin/sh', '-c', ':']);
    if (failure === undefined) {
      // Distributions carry this fix under older version numbers too. The directory exists
      // already, so a bubblewrap that does follow the link out changes nothing.
      const link = ['--symlink', '/oldroot/usr', '/tmp/out', '--dir', '/tmp/out/bin'];
      if (attempt([...plain, ...link, '/bin/sh', '-c', ':']) !== undefined) return;
      throw unavailable(
        'this bubblewrap follows links out of the sandbox (CVE-2026-87766)',
        INSTALL,
      );
    }
    if (attempt(['bwrap', '--version'])) throw unavailable('bwrap is not on the PATH', INSTALL);
    if (/Unknown option/.test(failure)) throw unavailable('this bubblewrap is too old', INSTALL);
    if (/not found/.test(failure))
      throw unavailable(failure, 'As root, unshare and mount from util-linux must be on the PATH.');
    throw unavailable(failure, NAMESPACES);
  },
};
