import { homedir } from 'node:os';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { readManifest } from '../../src/cli/manifest-file.ts';
import { failureOf, plant, scratch } from '../support/scratch.js';

const YAML = `# A job
$schema: ./manifest.schema.json
id: 007
inputs:
  1.10: { data: 0x10, version: 1.10 }
  __proto__: { from: my notes/日記.txt }
  home: { from: ~/a }
outputs:
  out.txt:
`;
const JSON_TEXT = `{
  "$schema": "./manifest.schema.json", "id": "007",
  "inputs": {
    "1.10": { "data": "0x10", "version": "1.10" },
    "__proto__": { "from": "my notes/日記.txt" },
    "home": { "from": "~/a" }
  },
  "outputs": { "out.txt": {} }
}`;

test.each([
  ['job.yaml', YAML],
  ['windows.yml', `\ufeff${YAML.replaceAll('\n', '\r\n')}`],
  ['old-mac.yml', YAML.replaceAll('\n', '\r')],
  ['job.json', JSON_TEXT],
  ['WINDOWS.JSON', `\ufeff${JSON_TEXT.replaceAll('\n', '\r\n')}`],
  ['no-extension', JSON_TEXT],
])('%s is read as it was meant', async (name, text) => {
  const dir = plant(scratch(), { [name]: text });
  const { inputs, ...rest } = await readManifest(join(dir, name));
  expect(rest).toEqual({ id: '007', outputs: { 'out.txt': {} } });
  expect(Object.entries(inputs)).toEqual([
    ['1.10', { data: '0x10', version: '1.10' }],
    ['__proto__', { from: join(dir, 'my notes/日記.txt') }],
    ['home', { from: join(homedir(), 'a') }],
  ]);
});

test.each(
  [
    ['a.yaml', 'deny: [.env]\nkeep: 1d\ndeny: []', 'line 3: "deny" is given twice'],
    [
      'a.json',
      '{"deny": ["}"], "inputs": {"deny": {}},\n"d\\u0065ny": []}',
      'line 2: "deny" is given twice',
    ],
    ['a.yaml', 'deny:\n  - *.pem', 'line 2: a glob that starts with "*" or "!" needs quotes'],
    ['a.yaml', 'outputs:\n  *.png: {}', 'needs quotes'],
    ['a.yaml', 'inputs:\n\ta: {}', 'line 2: not valid YAML: Tabs'],
    ['a.yaml', 'id: a\n---\nid: b', 'a second YAML document'],
    ['a.json', '{\n"id": "a",\n}', 'line 3: not valid JSON'],
    ['a.json', '{"inputs": {"a": {"data": {}}}}', '"inputs.a.data" must be text'],
    ['a.yaml', 'inputs:\n  a:\n    data:\u00a0x', 'line 3: a no-break space'],
    ['a.json', '[]', 'must hold keys'],
    ['a.yaml', ' \n', 'it is empty'],
    ['a.yaml', Buffer.from('\ufeffid: a', 'utf16le'), 'not UTF-8'],
    ['a.yaml', Buffer.from('owner: J\xfcrgen', 'latin1'), 'not UTF-8'],
    ['a.yaml', Buffer.alloc(9 << 20, '#'), 'larger than 8 MiB'],
    ['a.yaml', {}, 'it is a directory'],
  ].map(([name, content, advice]) => [advice, name, content]),
)('refused: %s', async (advice, name, content) => {
  const dir = plant(scratch(), { [name]: content });
  expect(await failureOf(() => readManifest(join(dir, name)))).toMatchObject({
    code: 'invalid_manifest',
    message: expect.stringContaining(advice),
  });
});
