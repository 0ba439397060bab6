// The shipped binaries are those of today's sources, and ask their systems only for what is there.
import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import {
  BINARIES,
  digestOfSources,
  filesIn,
  LAUNCHERS,
  RECORD,
  sha256,
  TARGETS,
} from '../../scripts/prebuild/targets.js';

const record = JSON.parse(readFileSync(RECORD, 'utf8'));
const llvm = (tool, ...args) => execFileSync(`llvm-${tool}-19`, args, { encoding: 'utf8' });
const all = (text, pattern) => [...text.matchAll(pattern)].map((match) => match[1]);
const on = (platform) => TARGETS.filter((target) => target.platform === platform);
const ENTRY_POINTS = ['napi_register_module_v1', 'node_api_module_get_api_version_v1'];

const symbols = (file, ...how) =>
  llvm('nm', '--format=just-symbols', ...how, file)
    .trim()
    .split('\n');

test.each(BINARIES)('$name is up to date (if not: npm run prebuilds)', (target) => {
  expect(record[target.file]).toEqual({
    sources: digestOfSources(target),
    binary: sha256(readFileSync(target.file)),
  });
});

test('nothing else ships', () => {
  expect(filesIn('prebuilds')).toEqual([RECORD, ...BINARIES.map(({ file }) => file)].sort());
});

test.each(BINARIES)('$name is for its processor, and holds no path of the builder', (target) => {
  const [arch] = all(llvm('readobj', '--file-header', target.file), /^Arch: (.*)/gm);
  expect(arch).toBe(target.zig.split('-')[0]);
  expect(readFileSync(target.file, 'latin1')).not.toMatch(/zig-cache|lib[\\/]zig|prebuilds[\\/]/);
});

describe.each(on('linux'))('$name', ({ file, libc }) => {
  test('needs only Node-API and a C library no newer than glibc 2.17', () => {
    const needed = all(llvm('readelf', '--dynamic', file), /Shared library: \[(.*)\]/g);
    const system = libc === 'musl' ? /^libc\.so$/ : /^(lib(c|m|dl|pthread)|ld-linux.*)\.so\.\d$/;
    expect(needed.length).toBeGreaterThan(0);
    expect(needed.filter((name) => !system.test(name))).toEqual([]);
    const imports = symbols(file, '--dynamic', '--undefined-only');
    expect(imports).toContain('napi_create_async_work');
    expect(imports.filter((name) => /^(uv_|_Z)/.test(name))).toEqual([]);
    expect(all(imports.join(), /GLIBC_2\.(\d+)/g).filter((minor) => minor > 17)).toEqual([]);
  });

  test('exports only its entry points', () => {
    expect(symbols(file, '--dynamic', '--defined-only')).toEqual(ENTRY_POINTS);
  });
});

test.each(LAUNCHERS)('$name is small, and needs no library or loader', ({ file }) => {
  expect(llvm('readelf', '--dynamic', '--program-headers', file)).not.toMatch(/NEEDED|INTERP/);
  expect(readFileSync(file).length).toBeLessThan(400_000);
});

test.each(on('darwin'))('$name needs only Node-API and the libSystem of macOS 13', (target) => {
  const headers = llvm('objdump', '--macho', '--private-headers', target.file);
  expect(all(headers, /LC_LOAD_DYLIB\n.*\n *name (\S+)/g)).toEqual(['/usr/lib/libSystem.B.dylib']);
  expect(all(headers, /minos (\S+)/g)).toEqual(['13.0']);
  // Apple silicon loads nothing that is unsigned.
  if (target.arch === 'arm64') expect(headers).toContain('LC_CODE_SIGNATURE');
  // What the linker did not find in libSystem is left for the loading program to supply.
  const imports = llvm('nm', '-m', '--undefined-only', target.file).trim().split('\n');
  const left = imports.filter((line) => !line.includes('(from libSystem)'));
  expect(left.length).toBeGreaterThan(10);
  expect(left.filter((line) => !line.includes(' _napi_'))).toEqual([]);
  expect(symbols(target.file, '--extern-only', '--defined-only')).toEqual(
    expect.arrayContaining(ENTRY_POINTS.map((name) => `_${name}`)),
  );
});

test.each(on('win32'))('$name imports only from Windows, and not from node.exe', ({ file }) => {
  const libraries = all(llvm('readobj', '--coff-imports', file), /Name: (.*)/g);
  expect(libraries).toContain('ntdll.dll');
  const system = /^(ntdll|kernel32|advapi32|api-ms-win-crt-.*)\.dll$/i;
  expect(libraries.filter((name) => !system.test(name))).toEqual([]);
  expect(all(llvm('readobj', '--coff-exports', file), /Name: (.*)/g)).toEqual(
    expect.arrayContaining(ENTRY_POINTS),
  );
});
