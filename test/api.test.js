// Holds docs/api.md against the declarations that the package ships.
import fs from 'node:fs';
import { dirname, join } from 'node:path';
import { describe, expect, test } from 'vitest';

const read = (path) => fs.readFileSync(path, 'utf8');
const captures = (text, pattern) => [...text.matchAll(pattern)].map(([, capture]) => capture);
const fileOf = (from, module) => join(dirname(from), module.replace(/\.js$/, '.d.ts'));

function exportsOf(path) {
  const text = read(path);
  const declared = captures(text, /^export (?:declare )?(?:abstract )?[a-z]+ (\w+)/gm);
  const listed = captures(text, /^export (?:type )?\{(.*?)\}/gm).flatMap((list) =>
    captures(list, /(\w+)\s*(?:,|$)/g),
  );
  const all = captures(text, /^export (?:type )?\* from '(.*)'/gm);
  return [...declared, ...listed, ...all.flatMap((module) => exportsOf(fileOf(path, module)))];
}

/** The text of a declaration, from its name to the next line that is not indented. */
function declarationOf(name) {
  const pattern = new RegExp(
    `^export (?:declare class|interface|type) ${name}\\b.*(?:\\n .*)*`,
    'm',
  );
  const files = fs
    .readdirSync('dist', { recursive: true })
    .filter((path) => path.endsWith('.d.ts'));
  return files.map((path) => pattern.exec(read(join('dist', path)))?.[0]).find(Boolean);
}

const page = read('docs/api.md');
const sections = new Map(page.split(/^## /m).map((text) => [text.split('\n', 1)[0], text]));
const entries = Object.entries(JSON.parse(read('package.json')).exports)
  .filter(([, entry]) => entry.import)
  .map(([path, entry]) => [path.replace('.', 'rootguard'), exportsOf(entry.import.types)]);
const exported = entries.flatMap(([, names]) => names);

describe.each(entries)('%s', (entry, names) => {
  const inMain = entry === 'rootguard' ? '' : sections.get('rootguard');
  const documented = captures(`${sections.get(entry)}${inMain}`, /`(\w+)[`(<]/g);

  test('every export is in the reference', () => {
    expect(names).not.toEqual([]);
    expect(names.filter((name) => !documented.includes(name))).toEqual([]);
  });

  test('every function in the reference is exported', () => {
    const functions = captures(sections.get(entry), /^\| `(?:new )?(\w+)\(/gm);
    expect(functions.filter((name) => !names.includes(name))).toEqual([]);
  });
});

test('every type in the reference is exported', () => {
  const builtIn = ['ChildProcess', 'Request', 'Response'];
  const types = captures(page, /`([A-Z][a-z]\w*)`/g);
  expect(types.filter((name) => ![...exported, ...builtIn].includes(name))).toEqual([]);
});

test.each([
  ['Root', 'root'],
  ['Workspaces', 'workspaces'],
  ['Workspace', 'ws'],
  ['Sandbox', 'sandbox'],
])('the members of %s are those in the reference', (name, variable) => {
  const members = captures(declarationOf(name), /^ {4}(?:readonly |get )?(\w+)[(<:?]/gm);
  const documented = captures(page, new RegExp(`\`${variable}\\.(\\w+)`, 'g'));
  expect(new Set(documented)).toEqual(new Set(members.filter((name) => name !== 'constructor')));
});

test('the error codes are those in the reference', () => {
  const rows = captures(page.split('### Errors')[1].split('\n#')[0], /^\| (.*?) \|/gm).slice(1);
  const codes = captures(declarationOf('ErrorDetails'), /^ {4}(\w+):/gm);
  expect(new Set(captures(rows.join(), /`(\w+)`/g))).toEqual(new Set(codes));
});
