// Keeps the bundled packages small, since the whole install must stay under 10 MB.
import { readFileSync, writeFileSync } from 'node:fs';
import { buildSync, transformSync } from 'esbuild';

/** An esbuild plugin that leaves out zod's messages in other languages, which nothing selects. */
export const englishOnly = {
  name: 'english-only',
  setup(build) {
    build.onLoad({ filter: /zod[\\/]v4[\\/]locales[\\/]index\.js$/ }, () => ({
      contents: "export { default as en } from './en.js';",
    }));
  },
};

/** Minifies the chunks that are mostly other packages' code. Ours stays readable in stack traces. */
export function minifyPackages({ outputs }, banner) {
  for (const [path, { inputs, bytes }] of Object.entries(outputs)) {
    const theirs = Object.entries(inputs)
      .filter(([input]) => input.includes('node_modules/'))
      .reduce((sum, [, { bytesInOutput }]) => sum + bytesInOutput, 0);
    if (theirs < bytes / 2) continue;
    const source = readFileSync(path, 'utf8').replace(banner, '');
    const options = { format: 'esm', target: 'node20.19', minify: true, lineLimit: 200, banner };
    writeFileSync(path, transformSync(source, options).code);
  }
}

/** Bundles a package that is loaded synchronously, and so cannot be a lazy chunk. */
export function bundleForRequire(name, outfile) {
  const options = { bundle: true, platform: 'node', minify: true, lineLimit: 200, metafile: true };
  return buildSync({ ...options, entryPoints: [name], outfile }).metafile;
}
