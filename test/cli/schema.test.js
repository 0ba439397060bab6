// After a change to the manifest, write the schema again with: npx vitest run test/cli/schema -u
import fs from 'node:fs';
import Ajv from 'ajv';
import { openWorkspaces } from 'rootguard';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { manifestSchema } from '../../src/workspace/manifest/schema.ts';
import { scratch } from '../support/scratch.js';

const read = (path) => fs.readFileSync(new URL(`../../${path}`, import.meta.url), 'utf8');

/** The library's description of a manifest, with what differs in a file. */
function schemaOfFiles() {
  const schema = structuredClone(manifestSchema);
  const { inputs, outputs } = schema.properties;
  const input = inputs.additionalProperties;
  Object.assign(input.properties.data, { title: 'text', type: 'string' });
  input.properties.from.description += ' A relative path starts beside the manifest.';
  input.oneOf = [{ required: ['data'] }, { required: ['from'] }];
  outputs.additionalProperties.type = ['object', 'null'];
  schema.properties.$schema = { title: 'where this schema is, for editors', type: 'string' };
  return {
    $schema: 'http://json-schema.org/draft-07/schema#',
    ...schema,
    title: 'rootguard manifest',
  };
}

const fits = (manifest) =>
  new Ajv({ strictRequired: false }).validate(JSON.parse(read('manifest.schema.json')), manifest);

test('the published schema is current', async () => {
  await expect(`${JSON.stringify(schemaOfFiles(), null, 2)}\n`).toMatchFileSnapshot(
    '../../manifest.schema.json',
  );
});

test('the example fits it', () => {
  expect(fits(parse(read('examples/manifest.yaml')))).toBe(true);
});

test.each([
  [{}, true],
  [{ id: '日記', timeout: '1.5h', keep: 0, inputs: { a: { data: '', version: 2 } } }, true],
  [{ outputs: { 'a/*.png': { required: false } }, writable: ['work/src'] }, true],
  [{ timeuot: '1h' }, false],
  [{ timeout: 'soon' }, false],
  [{ id: 'a/b' }, false],
  [{ inputs: { a: {} } }, false],
  [{ inputs: { a: { data: '', from: '.' } } }, false],
  [{ outputs: { '../a': {} } }, false],
  [{ deny: '.env' }, false],
])('a validator and create agree on %j', async (manifest, isValid) => {
  expect(fits(manifest)).toBe(isValid);
  const created = await openWorkspaces({ dir: scratch() })
    .create(manifest)
    .then(
      (ws) => ws.close().then(() => 'created'),
      (error) => error.code,
    );
  expect(created).toBe(isValid ? 'created' : 'invalid_manifest');
});
