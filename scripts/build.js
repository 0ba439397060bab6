// Builds dist/: declarations from tsc, and JavaScript joined into a few files, because Node takes
// longer to load many small modules than rootguard takes to open a root.
import { execFileSync } from 'node:child_process';
import {
  appendFileSync,
  copyFileSync,
  cpSync,
  readdirSync,
  readFileSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join, posix } from 'node:path';
import { build } from 'esbuild';

const manifest = JSON.parse(readFileSync('package.json', 'utf8'));
const entries = Object.values(manifest.exports).filter((entry) => entry.import);
const published = [...entries.map((entry) => entry.import.default), ...Object.values(manifest.bin)];

rmSync('dist', { recursive: true, force: true });
await build({
  entryPoints: published.map((path) => path.replace('dist/', 'src/').replace(/\.js$/, '.ts')),
  outbase: 'src',
  outdir: 'dist',
  chunkNames: '[name]-[hash]',
  inject: ['scripts/main-entry.js'],
  bundle: true,
  splitting: true,
  format: 'esm',
  platform: 'node',
  target: 'node20.19',
  packages: 'external',
  logLevel: 'warning',
});

// The condition is never true, but a tracer cannot know that, and so follows the import.
copyFileSync('src/native/for-tracers.cjs', 'dist/for-tracers.cjs');
appendFileSync('dist/index.js', "if (import.meta.isTraced) import('./for-tracers.cjs');\n");

const typescript = dirname(createRequire(import.meta.url).resolve('typescript/package.json'));
execFileSync(process.execPath, [join(typescript, 'bin/tsc')], { stdio: 'inherit' });

// `require` gets the very same modules. Many TypeScript projects do not know that it can, so they
// get a copy of the declarations that counts as CommonJS. Node itself skips the files that forward.
for (const path of readdirSync('dist', { recursive: true }))
  if (path.endsWith('.d.ts')) cpSync(join('dist', path), join('dist/cjs', path));
writeFileSync('dist/cjs/package.json', '{ "type": "commonjs" }\n');
for (const entry of entries) {
  const from = entry.require.default;
  const to = posix.relative(posix.dirname(from), entry.import.default);
  writeFileSync(from, `module.exports = require('${to}');\n`);
}
