// The binaries that ship, and the record that says which sources they were built from.
import { createHash } from 'node:crypto';
import { readdirSync, readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';

const target = (platform, arch, zig, libc) => ({
  name: [platform, arch, libc].filter(Boolean).join('-'),
  file: `prebuilds/${platform}-${arch}/${['rootguard', libc, 'node'].filter(Boolean).join('.')}`,
  zig: `${arch === 'x64' ? 'x86_64' : 'aarch64'}-${zig}`,
  platform,
  arch,
  libc,
});

export const TARGETS = ['x64', 'arm64'].flatMap((arch) => [
  target('linux', arch, 'linux-gnu.2.17', 'glibc'),
  target('linux', arch, 'linux-musl', 'musl'),
  target('darwin', arch, 'macos.13.0'),
  target('win32', arch, 'windows-gnu'),
]);

/** Static, so one serves both C libraries. */
export const LAUNCHERS = ['x64', 'arm64'].map((arch) => ({
  ...target('linux', arch, 'linux-musl'),
  name: `launcher-${arch}`,
  file: `prebuilds/linux-${arch}/rootguard-launcher`,
  isLauncher: true,
}));

export const BINARIES = [...TARGETS, ...LAUNCHERS];

export const RECORD = 'prebuilds/sources.json';

export function filesIn(directory) {
  return readdirSync(directory, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => join(entry.parentPath, entry.name).replaceAll('\\', '/'))
    .sort();
}

export const sha256 = (bytes) => createHash('sha256').update(bytes).digest('hex');

/** One digest of everything that decides the bytes of a target's binary. */
export function digestOfSources({ platform, isLauncher }) {
  const foreign = [platform === 'win32' ? 'native/posix/' : 'native/windows/'];
  if (!isLauncher) foreign.push('native/launcher/');
  const files = ['binding.gyp', ...filesIn('native'), ...filesIn('scripts/prebuild')];
  const lines = files
    .filter((path) => !foreign.some((top) => path.startsWith(top)))
    .map((path) => `${sha256(readFileSync(path))} ${path}`);
  const { version } = createRequire(import.meta.url)('node-addon-api/package.json');
  return sha256([...lines, `node-addon-api ${version}`].join('\n'));
}
