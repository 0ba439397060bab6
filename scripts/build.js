// Builds dist/: declarations from tsc, and JavaScript joined into a few files, because Node takes
// longer to load many small modules than rootguard takes to open a root.
import { execFileSync } from 'node:child_process';
import { appendFileSync, copyFileSync, readFileSync, rmSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import { build } from 'esbuild';

const manifest = JSON.parse(readFileSync('package.json', 'utf8'));
const published = [
  ...Object.values(manifest.exports).map((entry) => entry.default),
  ...Object.values(manifest.bin ?? {}),
].filter(Boolean);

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

copyFileSync('src/native/for-tracers.cjs', 'dist/for-tracers.cjs');
appendFileSync('dist/index.js', "if (import.meta.isTraced) import('./for-tracers.cjs');\n");

const typescript = dirname(createRequire(import.meta.url).resolve('typescript/package.json'));
execFileSync(process.execPath, [join(typescript, 'bin/tsc')], { stdio: 'inherit' });
