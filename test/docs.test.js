// Runs every js example in the README and docs as its own program, in an empty project.
import { execFile } from 'node:child_process';
import fs from 'node:fs';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { describe, expect, test } from 'vitest';
import { hasSandbox } from './sandbox/running.js';
import { hasSymlinks } from './support/platform.js';
import { plant, scratch } from './support/scratch.js';

const pages = [
  'README.md',
  ...fs
    .readdirSync('docs')
    .filter((name) => name.endsWith('.md'))
    .map((name) => `docs/${name}`),
];

describe.each(pages)('%s', (page) => {
  const text = fs.readFileSync(page, 'utf8');
  const examples = [...text.matchAll(/^```js\n(.*?)^```/gms)].map(([, code], i) => [i + 1, code]);

  for (const [number, code] of examples) {
    test.skipIf(!hasSymlinks || (/\.(spawn|exec|sandbox)\(|openSandbox/.test(code) && !hasSandbox))(
      `example ${number} runs and prints what it says`,
      async () => {
        const top = plant(scratch(), {
          'example.mjs': code,
          empty: {},
          'node_modules/rootguard': { link: process.cwd() },
        });
        const { stdout } = await promisify(execFile)(process.execPath, [join(top, 'example.mjs')], {
          cwd: join(top, 'empty'),
        });
        const promised = [...code.matchAll(/\/\/ → (.*)/g)].map((match) => match[1]);
        expect(stdout.split('\n').filter((line) => promised.includes(line))).toEqual(promised);
      },
    );
  }

  test('links lead to files and headings that exist', () => {
    const broken = [...text.matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)/g)].filter(
      ([, path, anchor]) => {
        const target = path ? join(dirname(page), path) : page;
        if (!fs.existsSync(target) || !anchor) return !fs.existsSync(target);
        const headings = [...fs.readFileSync(target, 'utf8').matchAll(/^#+ (.*)/gm)];
        return !headings.some(
          ([, title]) =>
            title
              .toLowerCase()
              .replace(/[^\w -]/g, '')
              .replaceAll(' ', '-') === anchor,
        );
      },
    );
    expect(broken.map(([link]) => link)).toEqual([]);
  });
});
