// Builds dist/: declarations from tsc, and JavaScript joined into a few files, because Node takes
// longer to load many small modules than rootguard takes to open a root.
import { appendFileSync, copyFileSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { posix } from 'node:path';
import { build } from 'esbuild';
import { writeCommonJs } from './build/commonjs.js';
import { writeDeclarations } from './build/declarations.js';
import { licencesOf } from './build/licences.js';
import { mainEntryInOneChunk } from './build/one-chunk.js';
import { bundleForRequire, englishOnly, minifyPackages } from './build/shrink.js';

const manifest = JSON.parse(readFileSync('package.json', 'utf8'));
const entries = Object.values(manifest.exports).filter((entry) => entry.import);
const published = [...entries.map((entry) => entry.import.default), ...Object.values(manifest.bin)];

// Bundled CommonJS asks for Node's own modules through `require`, which an ES module lacks.
const banner = 'const require = process.getBuiltinModule;';

rmSync('dist', { recursive: true, force: true });
const { metafile } = await build({
  entryPoints: [
    ...published.map((path) => path.replace('dist/', 'src/').replace(/\.js$/, '.ts')),
    // It lies beside the chunks, one of which starts it as a thread.
    { in: 'src/archive/decompress-worker.ts', out: 'decompress-worker' },
  ],
  outbase: 'src',
  outdir: 'dist',
  chunkNames: '[name]-[hash]',
  inject: ['scripts/build/built-ins.js'],
  plugins: [mainEntryInOneChunk, englishOnly],
  bundle: true,
  splitting: true,
  format: 'esm',
  platform: 'node',
  target: 'node20.19',
  // A development dependency that the source imports is bundled. Those are the large packages, of
  // which rootguard uses a small part.
  external: Object.keys({ ...manifest.dependencies, ...manifest.peerDependencies }),
  banner: { js: banner },
  metafile: true,
  logLevel: 'warning',
});
minifyPackages(metafile, banner);
const { outputs } = bundleForRequire('minimatch', 'dist/minimatch.cjs');
writeFileSync('dist/THIRD-PARTY-LICENSES.txt', licencesOf({ ...metafile.outputs, ...outputs }));
writeCommonJs(
  [...entries.map((entry) => posix.normalize(entry.import.default)), 'dist/decompress-worker.js'],
  metafile,
  banner,
);

copyFileSync('dist/minimatch.cjs', 'dist/cjs/minimatch.cjs');

// The condition is never true, but a tracer cannot know that, and so follows the import.
copyFileSync('src/native/for-tracers.cjs', 'dist/for-tracers.cjs');
appendFileSync('dist/index.js', "if (import.meta.isTraced) import('./for-tracers.cjs');\n");

// Many TypeScript projects do not know that `require` can load an ES module, so they get a copy of
// the declarations that counts as CommonJS.
const types = entries.map((entry) => posix.relative('dist', entry.import.types));
writeDeclarations(types, ['dist', 'dist/cjs']);
