// Real programs that take an `fs`, given root.fs and given unguarded node:fs.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import nodeFs from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import enhanced from 'enhanced-resolve';
import fastGlob from 'fast-glob';
import { glob } from 'glob';
import git from 'isomorphic-git';
import { rollup } from 'rollup';
import { openRoot } from 'rootguard';
import { compare, figure, TEN_RULES } from '../measure.js';
import { peerPath } from '../peers.js';
import { onEachDisk, plantProject } from '../projects.js';

// TypeScript 7 is a native program, and so takes no `fs`.
const ts = createRequire(import.meta.url)(peerPath('typescript', '5.9.3'));

const LAYOUTS = ['npm', 'pnpm'];

function resolverOn(fs) {
  const resolver = enhanced.ResolverFactory.createResolver({
    fileSystem: new enhanced.CachedInputFileSystem(fs, 60_000),
    conditionNames: ['node', 'import', 'require'],
    extensions: ['.ts', '.js', '.json'],
  });
  const resolve = promisify(resolver.resolve.bind(resolver));
  return (from, request) => resolve({}, from, request, {}).catch(() => null);
}

/** Every `require` in the installed packages, as [directory, request]. */
function requestsIn(dir) {
  const options = { cwd: dir, absolute: true, dot: true, followSymbolicLinks: false };
  return fastGlob.sync('node_modules/**/*.js', options).flatMap((file) => {
    const calls = nodeFs.readFileSync(file, 'utf8').matchAll(/require\(["']([\w@./-]+)["']\)/g);
    return [...calls].map(([, request]) => [dirname(file), request]);
  });
}

function loadProgram(fs, dir) {
  const stat = (path) => {
    try {
      return fs.statSync(path, { throwIfNoEntry: false });
    } catch {
      return undefined;
    }
  };
  const options = { allowJs: true, noLib: true, module: ts.ModuleKind.NodeNext, types: ['node'] };
  const host = ts.createCompilerHost(options);
  Object.assign(host, {
    getCurrentDirectory: () => dir,
    fileExists: (path) => stat(path)?.isFile() === true,
    directoryExists: (path) => stat(path)?.isDirectory() === true,
    readFile: (path) => fs.readFileSync(path, 'utf8'),
    realpath: (path) => fs.realpathSync.native(path),
  });
  return ts.createProgram([join(dir, 'src/main.js')], options, host).getSourceFiles().length;
}

async function bundle(fs, dir) {
  const resolve = resolverOn(fs);
  const resolveId = (id, from) => (id.startsWith('zod') ? resolve(dirname(from), id) : null);
  const input = join(dir, 'src/main.js');
  const plugins = [{ name: 'packages', resolveId }];
  const built = await rollup({ input, fs: fs.promises, plugins, treeshake: false, onwarn() {} });
  await built.close();
  return built.watchFiles.length;
}

/** Each gives a result that must be the same on both sides. */
function programsIn(dir) {
  const requests = requestsIn(dir);
  return {
    'enhanced-resolve'(fs) {
      const resolve = resolverOn(fs);
      return Promise.all(requests.map(([from, request]) => resolve(from, request)));
    },
    glob: async (fs) => (await glob('**/*.js', { fs, cwd: dir, dot: true })).length,
    'fast-glob': async (fs) => (await fastGlob('**/*.js', { fs, cwd: dir, dot: true })).length,
    'isomorphic-git status': (fs) => git.statusMatrix({ fs, dir }),
    rollup: (fs) => bundle(fs, dir),
    'TypeScript program load': (fs) => loadProgram(fs, dir),
  };
}

function plant(top) {
  for (const layout of LAYOUTS) {
    const cwd = plantProject(join(top, 'work', layout), layout);
    const identity = ['-c', 'user.name=bench', '-c', 'user.email=bench@example.com'];
    for (const command of ['init -q', 'add .', 'commit -qm first'])
      execFileSync('git', [...identity, ...command.split(' ')], { cwd });
  }
}

export default async function* () {
  for await (const [disk, top] of onEachDisk(plant)) {
    // Status may refresh git's index, so here the repository is not read-only.
    const root = openRoot(top, { ...TEN_RULES, readOnly: ['.github', '*.lock'] });
    const asyncRatios = [];
    for (const layout of LAYOUTS) {
      for (const [name, run] of Object.entries(programsIn(join(top, 'work', layout)))) {
        const result = run(root.fs);
        assert.deepEqual(await result, await run(nodeFs));
        const row = await compare({
          work: `${name}, ${layout} tree, ${disk}`,
          target: 1,
          ours: () => run(root.fs),
          peers: { 'node:fs': () => run(nodeFs) },
          rounds: 7,
        });
        if (result instanceof Promise) asyncRatios.push(row.ratio);
        yield row;
      }
    }
    root.close();
    const mean =
      asyncRatios.reduce((product, ratio) => product * ratio) ** (1 / asyncRatios.length);
    yield figure({ work: `geometric mean of the async programs, ${disk}`, value: mean, unit: 'x' });
  }
}
