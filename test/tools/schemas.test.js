// The subsets of JSON Schema that providers document for tools, and what their models then send.

import Ajv from 'ajv';
import { createTools } from 'rootguard/tools';
import { describe, expect, test } from 'vitest';
import { startRun } from '../sandbox/running.js';
import { failureOf, snapshot } from '../support/scratch.js';
import { setUpTools } from './set-up.js';

const COMMON = [
  'type',
  'description',
  'properties',
  'required',
  'additionalProperties',
  'items',
  'enum',
  'anyOf',
  'minItems',
];
const TYPES = ['object', 'array', 'string', 'integer', 'number', 'boolean', 'null'];

function* partsOf(schema) {
  yield schema;
  const { properties = {}, items = [], anyOf = [] } = schema;
  for (const part of [Object.values(properties), items, anyOf].flat()) yield* partsOf(part);
}

test.for([false, true])(
  'every schema keeps to what all providers take (strict: %s)',
  async (strict) => {
    const tools = createTools((await startRun({})).ws, { strict });
    expect(tools.map(({ name }) => name)).toContain('run_command');
    for (const { name, description, inputSchema } of tools) {
      expect(name).toMatch(/^[a-z_]{1,64}$/);
      expect(description.length, name).toBeLessThanOrEqual(1024);
      expect(inputSchema.type).toBe('object');
      new Ajv({ strict: true }).compile(structuredClone(inputSchema));
      for (const part of partsOf(inputSchema)) {
        expect(strict ? COMMON : [...COMMON, 'default'], name).toEqual(
          expect.arrayContaining(Object.keys(part)),
        );
        // Gemini takes no list of types and only strings in an enum, and Anthropic no type beside anyOf.
        expect(part.anyOf ? [undefined] : TYPES).toContain(part.type);
        expect(part.enum?.every((value) => typeof value === 'string') ?? true).toBe(true);
        expect(part.minItems ?? 0).toBeLessThanOrEqual(1);
        expect(part.items !== undefined).toBe(part.type === 'array');
        if (part.type !== 'object') continue;
        expect(part.additionalProperties).toBe(false);
        if (strict) expect(part.required).toEqual(Object.keys(part.properties));
      }
    }
  },
);

describe('when every argument must be present', () => {
  const tree = { a: '1\n2\n3\n4\n5\n' };
  const CALLS = {
    read_text_file: { path: 'a' },
    read_multiple_files: { paths: ['a'] },
    write_file: { path: 'b', content: '' },
    edit_file: { path: 'a', edits: [{ oldText: '1', newText: '' }] },
    list_directory: { path: '.' },
    list_directory_with_sizes: { path: '.' },
    directory_tree: { path: '.' },
    search_files: { path: '.', pattern: '*' },
    search_text: { pattern: '2' },
  };
  const EMPTY = { string: '', integer: 0, boolean: false, array: [] };

  function filled(value, schema, fillerFor) {
    if (Array.isArray(value)) return value.map((item) => filled(item, schema.items, fillerFor));
    if (!schema.properties) return value;
    const entries = Object.entries(schema.properties).map(([key, part]) => [
      key,
      key in value ? filled(value[key], part, fillerFor) : fillerFor(part.anyOf[0]),
    ]);
    return Object.fromEntries(entries);
  }

  test.for(Object.entries(CALLS))('%s takes null, 0 and "" as absent', async ([name, input]) => {
    async function outcome(fillerFor) {
      const { root, dir, ...tools } = setUpTools(tree, { cwd: '.', strict: true });
      const { inputSchema } = createTools(root, { strict: true }).find(
        (tool) => tool.name === name,
      );
      const sent = fillerFor ? filled(input, inputSchema, fillerFor) : input;
      const isValid = new Ajv().validate(structuredClone(inputSchema), sent);
      return { isValid, result: [await tools[name](sent), snapshot(dir)] };
    }
    const { result } = await outcome();
    expect(await outcome(() => null)).toEqual({ isValid: true, result });
    expect((await outcome(({ type }) => EMPTY[type])).result).toEqual(result);
  });

  test.for([
    [{ head: 2, startLine: 1, endLine: 1000 }, '1\n2'],
    [{ head: 2, startLine: 3, tail: null }, '3\n4'],
    [{ head: 9, startLine: 2, endLine: 3 }, '2\n3'],
    [{ tail: 2, startLine: 1, endLine: 1000, head: 0 }, '4\n5\n'],
    [{ tail: 2, endLine: 3 }, '2\n3\n'],
    [{ tail: 9, startLine: 4 }, '4\n5\n'],
  ])('head and tail count within a range: %j', async ([range, text]) => {
    expect(await setUpTools(tree).read_text_file({ path: 'a', ...range })).toBe(text);
  });
});

test.for([
  [
    'read_multiple_files',
    (many) => ({ paths: many }),
    'paths: has 20000 items, and may have 10000',
  ],
  ['edit_file', (many) => ({ path: 'a', edits: many }), 'edits: has 20000 items'],
  ['search_text', (many) => ({ pattern: 'a', excludePatterns: many }), 'may have 1000.'],
])('%s counts a list before it looks at its items', async ([name, inputWith, message]) => {
  const many = Object.defineProperty(Array(20_000), 0, { get: expect.unreachable });
  const error = await failureOf(() => setUpTools()[name](inputWith(many)));
  expect(error).toMatchObject({
    code: 'invalid_option',
    message: expect.stringContaining(message),
  });
});
