// The parts of the machine that every command may read: its programs and what they need to run.
import * as direct from '../guard/direct.js';
import { failed } from '../guard/failure.js';
import { list } from '../guard/listing.js';
import { Route } from '../guard/route.js';
import type { Task } from '../native/task.js';
import { inDirectory } from '../tree/entry.js';
import { listTree } from '../tree/list.js';
import { host, mountOf } from './host.js';
import type { Mount, View } from './view.js';

const { basename, dirname } = process.getBuiltinModule('node:path');

const PROGRAMS = ['/usr', '/bin', '/sbin', '/lib', '/lib32', '/lib64', '/libx32', '/nix/store'];

const MAC_PROGRAMS = [
  ...['/usr', '/bin', '/sbin', '/nix/store', '/System/Library', '/System/Cryptexes'],
  ...['/System/Volumes/Preboot/Cryptexes', '/Library/Apple', '/Library/Developer'],
  ...['/Library/Frameworks', '/Library/Java', '/Applications/Xcode.app'],
  ...['/private/var/db/dyld', '/private/var/db/timezone', '/private/var/select'],
  // The shims in /usr/bin look here for the developer tools.
  ...['/private/var/db/xcode_select_link', '/Library/Preferences/com.apple.dt.Xcode.plist'],
  ...['bin', 'sbin', 'lib', 'opt', 'share', 'Cellar', 'etc/openssl@3', 'etc/ca-certificates'].map(
    (name) => `/opt/homebrew/${name}`,
  ),
];

// /etc is shown by name and not masked: it holds credentials, and a mask comes off when the file
// beneath it is replaced, as /etc/shadow is at every change of password.
const SETTINGS = [
  ...['passwd', 'group', 'nsswitch.conf', 'hosts', 'host.conf', 'resolv.conf', 'gai.conf'],
  ...['services', 'protocols', 'localtime', 'timezone', 'locale.alias', 'os-release'],
  ...['alternatives', 'ld.so.cache', 'mime.types', 'terminfo', 'fonts', 'crypto-policies'],
  ...['ssl/certs', 'ssl/cert.pem', 'ssl/openssl.cnf', 'ca-certificates/extracted'],
  ...['pki/ca-trust', 'pki/tls/certs', 'pki/tls/cert.pem', 'pki/tls/openssl.cnf'],
  // Maven's settings.xml can hold passwords.
  ...['maven/m2.conf', 'maven/logging', 'maven/toolchains.xml'],
];
const RUNTIME_SETTINGS = /^(?:(?:python|java|ld-musl-|php|ImageMagick).*|perl|R|texmf)$/;
const SETTINGS_DIRECTORY = /^(?:\/usr(?:\/local)?)?\/etc(?:\/|$)/;
const READ_BY_ALL = 0o004;
// Looking takes milliseconds, and a controller may outlive what it saw.
const FRESH_MS = 60_000;

/** Node's programs and libraries, but not the rest of a prefix such as `~/.local`. */
function nodePaths(): string[] {
  const bin = dirname(process.execPath);
  const prefix = dirname(bin);
  if (basename(bin) !== 'bin' || !mountOf(`${prefix}/lib/node_modules`, 'read'))
    return [process.execPath];
  return [bin, `${prefix}/lib`, `${prefix}/include`];
}

/** Masks for what only its owner may read, since root's commands own the system's files. */
function* privateFiles(directories: string[]): Task<Mount[]> {
  const paths = (yield* direct.list(host(), 'proc').run()).names
    .filter((name) => !/^\d/.test(name))
    .map((name) => `/proc/${name}`);
  for (const directory of directories) {
    const entries = yield* inDirectory(host(), directory.slice(1), (top) =>
      listTree(top, { keep: ({ type }) => type !== 'l', unlisted() {} }),
    );
    paths.push(directory, ...entries.map(({ path }) => `${directory}/${path}`));
  }
  const found = yield* direct.attemptAll(
    paths.map((path) => direct.stat(host(), path.slice(1), { noFollow: true })),
  );
  return found.flatMap((stats, i): Mount[] =>
    failed(stats) || stats.mode & READ_BY_ALL
      ? []
      : [{ path: paths[i] as string, access: 'none', isDirectory: stats.isDirectory() }],
  );
}

function findSystem(): View {
  const { names } = host().sync(list(new Route(host(), 'read', 'scandir', '/etc')));
  const runtimes = names.filter((name) => RUNTIME_SETTINGS.test(name));
  const view: View = { mounts: [], aliases: [] };
  for (const path of [
    ...(process.platform === 'darwin' ? MAC_PROGRAMS : PROGRAMS),
    ...[...SETTINGS, ...runtimes].map((name) => `/etc/${name}`),
    ...['/usr/etc', '/usr/local/etc'],
    ...nodePaths(),
  ]) {
    const mount = mountOf(path, 'read');
    if (!mount) continue;
    view.mounts.push(mount);
    if (mount.path !== path) view.aliases.push({ path, real: mount.path });
    // On macOS /etc is a link too, so one such as localtime lies at this path.
    if (process.platform === 'darwin' && path.startsWith('/etc/'))
      view.aliases.push({ path: `/private${path}`, real: mount.path });
  }
  // Homebrew and programs built from source keep their data there.
  const data = mountOf('/usr/local/var', 'none');
  if (data) view.mounts.push(data);
  if (process.platform === 'linux')
    view.mounts.push(
      { path: '/proc', access: 'read', isDirectory: true },
      // It names the keys in the controller's keyrings.
      { path: '/proc/keys', access: 'none', isDirectory: false },
    );
  if (process.platform === 'linux' && process.geteuid?.() === 0) {
    const settings = view.mounts
      .filter(({ path, isDirectory }) => isDirectory && SETTINGS_DIRECTORY.test(path))
      .map(({ path }) => path);
    view.mounts.push(...host().sync(privateFiles(settings)));
  }
  return view;
}

let cached: { view: View; until: number } | undefined;

export function systemView(): View {
  if (!cached || performance.now() > cached.until)
    cached = { view: findSystem(), until: performance.now() + FRESH_MS };
  return cached.view;
}
