import { readFileSync } from 'node:fs';
import { resolve } from 'node:path';

/**
 * Has each of our modules import the main entry. All of that then lands in one chunk, instead of
 * one for each set of lazy parts that share some of it.
 */
export const mainEntryInOneChunk = {
  name: 'main entry in one chunk',
  setup(build) {
    const line = `import ${JSON.stringify(resolve('src/index.ts'))};`;
    build.onLoad({ filter: /\.ts$/ }, ({ path }) => ({
      // After a "#!" line, which must stay first.
      contents: readFileSync(path, 'utf8').replace(/^(?:#!.*\n)?/, (first) => first + line),
      loader: 'ts',
    }));
  },
};
