// A project with real dependencies, laid out as npm and as pnpm install them, on each kind of disk.
import { spawnSync } from 'node:child_process';
import fs from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { scratch } from './measure.js';

const INSTALLED = join(import.meta.dirname, '../node_modules');
export const DEPENDENCIES = [
  '@types/node',
  'enhanced-resolve',
  'fast-glob',
  'globby',
  'ajv',
  'zod',
];
const MODULES = 400;

/** Each package that the project needs, with its version and those that it needs in turn. */
function closure() {
  const found = new Map();
  const names = new Set(DEPENDENCIES);
  for (const name of names) {
    const manifest = JSON.parse(fs.readFileSync(join(INSTALLED, name, 'package.json'), 'utf8'));
    const needs = Object.keys(manifest.dependencies ?? {}).filter((other) =>
      fs.existsSync(join(INSTALLED, other)),
    );
    found.set(name, { version: manifest.version, needs });
    for (const other of needs) names.add(other);
  }
  return found;
}

function link(target, path) {
  fs.mkdirSync(dirname(path), { recursive: true });
  fs.symlinkSync(relative(dirname(path), target), path);
}

function install(modules, layout) {
  const packages = closure();
  const home = (name) =>
    layout === 'npm'
      ? modules
      : join(modules, `.pnpm/${name.replace('/', '+')}@${packages.get(name).version}/node_modules`);
  for (const [name, { needs }] of packages) {
    fs.cpSync(join(INSTALLED, name), join(home(name), name), { recursive: true });
    if (layout === 'npm') continue;
    for (const other of needs) link(join(home(other), other), join(home(name), other));
    if (DEPENDENCIES.includes(name)) link(join(home(name), name), join(modules, name));
  }
}

/** Plants the project in `dir`. `layout` is 'npm' or 'pnpm'. */
export function plantProject(dir, layout) {
  install(join(dir, 'node_modules'), layout);
  const pathOf = (i) => `part-${i % 20}/module-${i}.js`;
  for (let i = 0; i < MODULES; i++) {
    const children = [2 * i + 1, 2 * i + 2].filter((child) => child < MODULES);
    const imports = children.map((child) => `import { v${child} } from '../${pathOf(child)}';\n`);
    const sum = [i, ...children.map((child) => `v${child}`)].join(' + ');
    fs.mkdirSync(dirname(join(dir, 'src', pathOf(i))), { recursive: true });
    fs.writeFileSync(
      join(dir, 'src', pathOf(i)),
      `${imports.join('')}export const v${i} = ${sum};\n`,
    );
  }
  const main = `export { v0 } from './${pathOf(0)}';\nexport { z } from 'zod/mini';\n`;
  fs.writeFileSync(join(dir, 'src/main.js'), main);
  fs.writeFileSync(join(dir, 'package.json'), '{ "name": "project", "type": "module" }\n');
  fs.writeFileSync(join(dir, '.gitignore'), 'node_modules\n');
  return dir;
}

/**
 * Gives what `plant(dir)` makes on the plain disk, and then as the lower layer of an overlay, as a
 * container's image is. Mounting takes root, so without it there is only the first.
 */
export async function* onEachDisk(plant) {
  const top = scratch('disk');
  const [lower, upper, work, merged] = ['lower', 'upper', 'work', 'merged'].map((name) => {
    fs.mkdirSync(join(top, name));
    return join(top, name);
  });
  await plant(lower);
  yield ['disk', lower];
  const layers = `lowerdir=${lower},upperdir=${upper},workdir=${work}`;
  if (spawnSync('mount', ['-t', 'overlay', '-o', layers, 'overlay', merged]).status !== 0) return;
  try {
    yield ['overlayfs', merged];
  } finally {
    spawnSync('umount', ['--lazy', merged]);
  }
}
