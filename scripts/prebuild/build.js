// Cross-builds prebuilds/ on Linux. run.sh starts it, with zig in $ZIG.
import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import { createRequire } from 'node:module';
import { availableParallelism } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import { promisify } from 'node:util';
import prebuildify from 'prebuildify';
import { BINARIES, digestOfSources, filesIn, RECORD, sha256 } from './targets.js';

const cache = process.env.ROOTGUARD_CACHE;
const addonApi = dirname(createRequire(import.meta.url).resolve('node-addon-api/package.json'));

// zig's linker cannot delay-load, and importing from "node.exe" by name would break Electron, Bun
// and a renamed Node. So the import slots are filled from whichever program loads the addon.
function windowsImports() {
  const text = [...filesIn('native'), join(addonApi, 'napi-inl.h')]
    .map((path) => fs.readFileSync(path, 'utf8'))
    .join('');
  const names = [...new Set(text.match(/\b(?:napi|node_api)_\w+(?=\()/g))].sort();
  const slot = (name) => `void* __imp_${name} = find("${name}");`;
  return `#include <windows.h>
    static void* find(const char* name) {
      // As in node-gyp's hook, a program may have Node in a library of its own.
      HMODULE node = GetModuleHandleW(L"libnode.dll");
      return reinterpret_cast<void*>(GetProcAddress(node ? node : GetModuleHandleW(nullptr), name));
    }
    extern "C" { ${names.map(slot).join('\n')} }`;
}

const LINK = {
  // Only the entry points are exported, so the C++ runtime inside cannot be mixed with Node's.
  linux: '-Wl,--gc-sections -Wl,--version-script=../exports.map',
  // codesign needs room in the header for the command that it adds.
  darwin: '-Wl,-undefined,dynamic_lookup -Wl,-dead_strip -Wl,-headerpad,0x1000',
  win32: '../imports.cc',
};

function buildLauncher({ zig, file }) {
  const sources = filesIn('native/launcher').filter((path) => path.endsWith('.cc'));
  const flags = ['-std=c++20', '-Os', '-g0', '-Inative', '-fno-exceptions', '-fno-rtti'];
  // It parses what commands write, so it keeps the compiler's and the library's own checks.
  const hardening = [
    '-fPIE',
    '-pie',
    '-fstack-protector-strong',
    '-Wno-macro-redefined',
    '-D_LIBCPP_HARDENING_MODE=_LIBCPP_HARDENING_MODE_FAST',
  ];
  const link = ['-static', '-s', '-Wl,--gc-sections', '-o', file];
  const args = [
    'c++',
    '-target',
    zig,
    ...flags,
    ...hardening,
    ...sources,
    'native/posix/terminal.cc',
    'scripts/prebuild/no-demangler.cc',
    ...link,
  ];
  execFileSync(process.env.ZIG, args, { stdio: 'inherit' });
}

async function buildAddon(target) {
  // A copy keeps build/ for the binary that `npm run build` makes.
  const stage = join(cache, 'prebuilds', target.name);
  fs.rmSync(stage, { recursive: true, force: true });
  for (const path of ['native', 'binding.gyp']) {
    fs.cpSync(path, join(stage, path), { recursive: true });
  }
  fs.cpSync(addonApi, join(stage, 'node_modules/node-addon-api'), { recursive: true });
  fs.writeFileSync(join(stage, 'imports.cc'), windowsImports());
  fs.writeFileSync(join(stage, 'exports.map'), '{ global: napi_*; node_api_*; local: *; };');
  Object.assign(process.env, { ZIG_TARGET: target.zig, ZIG_LINK: LINK[target.platform] });
  await promisify(prebuildify)({
    cwd: stage,
    out: '.',
    name: 'rootguard',
    napi: true,
    targets: [process.versions.node],
    platform: target.platform,
    arch: target.arch,
    tagLibc: target.libc,
    nodeGyp: resolve('node_modules/.bin/node-gyp'),
  });
}

const compiler = resolve('scripts/prebuild/zig-c++');
Object.assign(process.env, {
  CC: compiler,
  CXX: compiler,
  JOBS: availableParallelism(),
  npm_config_loglevel: 'warn',
  // The running Node's own headers, so that none are downloaded.
  npm_config_nodedir: resolve(process.execPath, '../..'),
});

const named = process.argv.slice(2);
const unknown = named.find((name) => !BINARIES.some((target) => target.name === name));
if (unknown)
  throw new Error(`${unknown} is none of ${BINARIES.map(({ name }) => name).join(', ')}`);

const record = fs.existsSync(RECORD) ? JSON.parse(fs.readFileSync(RECORD, 'utf8')) : {};
for (const target of BINARIES) {
  const sources = digestOfSources(target);
  const isFresh = record[target.file]?.sources === sources && fs.existsSync(target.file);
  if (named.length > 0 ? !named.includes(target.name) : isFresh) continue;
  await (target.isLauncher ? buildLauncher : buildAddon)(target);
  const binary = fs.readFileSync(target.file);
  record[target.file] = { sources, binary: sha256(binary) };
  fs.writeFileSync(
    RECORD,
    `${JSON.stringify(record, Object.keys(record).sort().concat('sources', 'binary'), 2)}\n`,
  );
  console.log(`${target.file}: ${Math.round(binary.length / 1024)} KB`);
}
