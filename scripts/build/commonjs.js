// Node's `require` loads the ES modules themselves, so that it gives the same classes as `import`.
// A loader that cannot, such as Jest's, gets this copy of them as CommonJS.
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { transformSync } from 'esbuild';

const OWN_URL = "const ownUrl = require('node:url').pathToFileURL(__filename).href;";

/** Copies the files `entries` of dist/, and all that they import, to dist/cjs/ without `banner`. */
export function writeCommonJs(entries, { outputs }, banner) {
  const files = new Set(entries);
  for (const file of files) {
    for (const { path, external } of outputs[file].imports) if (!external) files.add(path);
    const { code } = transformSync(readFileSync(file, 'utf8').replace(banner, ''), {
      format: 'cjs',
      platform: 'node',
      banner: `'use strict';${OWN_URL}`,
      define: { 'import.meta.url': 'ownUrl' },
      supported: { 'dynamic-import': false },
      minify: true,
      keepNames: true,
    });
    const copy = file.replace('dist/', 'dist/cjs/');
    mkdirSync(dirname(copy), { recursive: true });
    writeFileSync(copy, code);
  }
  writeFileSync('dist/cjs/package.json', '{ "type": "commonjs" }\n');
}
