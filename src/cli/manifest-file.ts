// Reads a manifest that someone wrote as a JSON or YAML file.
import { homedir } from 'node:os';
import { basename, dirname, resolve } from 'node:path';
import { hasCode, RootguardError, type SystemError } from '../errors.js';
import { type ContentOrFile, eachChunk } from '../files/content.js';
import { open } from '../guard/contents.js';
import { Guard } from '../guard/guard.js';
import { realPathOf } from '../guard/trusted.js';
import { runAsync, type Task } from '../native/task.js';
import { isObject } from '../options.js';
import { invalidManifest } from '../workspace/manifest/schema.js';
import type { Manifest } from '../workspace/types.js';

const MAX_BYTES = 8 * 1024 * 1024;
const JSON_TOKEN = /("[^"\\]*(?:\\.[^"\\]*)*")(\s*:)?|[{}]/g;

/** Throws an error that names the line of `offset`. */
type Fail = (fault: string, offset?: number) => never;

const duplicateKey = (key: string): string => `${JSON.stringify(key)} is given twice; keep one`;

function parseJson(text: string, fail: Fail): unknown {
  let value: unknown;
  try {
    value = JSON.parse(text);
  } catch (error) {
    const [fault, offset] = (error as Error).message.split(/(?: in JSON)? at position (\d+)/);
    fail(`not valid JSON: ${fault}`, offset === undefined ? undefined : Number(offset));
  }
  // JSON.parse keeps the last of two equal keys, which would drop a list of rules.
  const objects: Set<string>[] = [];
  for (const { 0: token, 1: name, 2: colon, index } of text.matchAll(JSON_TOKEN)) {
    if (token === '{') objects.push(new Set());
    else if (token === '}') objects.pop();
    else if (colon) {
      const key = JSON.parse(name as string);
      if (objects.at(-1)?.has(key)) fail(duplicateKey(key), index);
      objects.at(-1)?.add(key);
    }
  }
  return value;
}

async function parseYaml(text: string, fail: Fail): Promise<unknown> {
  // The package is CommonJS, so once it is bundled it has only a default export.
  const { parseDocument, visit, isScalar } = (await import('yaml')).default;
  // The library's own search for equal keys takes quadratic time.
  const options = { stringKeys: true, uniqueKeys: false, merge: true, prettyErrors: false };
  const document = parseDocument(text, options);
  const needsQuotes = 'a glob that starts with "*" or "!" needs quotes in YAML';
  for (const { code, message, pos } of [...document.errors, ...document.warnings]) {
    if (code === 'MULTIPLE_DOCS') fail('a second YAML document starts here; keep one', pos[0]);
    const [offset] = pos;
    const from = text.slice(text.lastIndexOf('\n', offset) + 1, offset + 1);
    fail(
      /(?:^|[\s[{,])[*!][^\s]*\s*.?$/.test(from) ? needsQuotes : `not valid YAML: ${message}`,
      offset,
    );
  }
  visit(document, {
    Scalar(_, { type, source = '', range }) {
      if (type === 'PLAIN' && /(?:^|[:-])\u00a0/.test(source))
        fail(
          'a no-break space, as web pages have, stands where YAML needs a plain one',
          range?.[0],
        );
    },
    Map(_, { items }) {
      const keys = new Set<unknown>();
      for (const { key, value } of items) {
        if (!isScalar(key)) continue;
        if (keys.has(key.value)) fail(duplicateKey(String(key.value)), key.range?.[0]);
        keys.add(key.value);
        // These are text, so that 1.10 and 007 stay as they are written.
        const isText = ['id', 'owner', 'version', 'data', 'from'].includes(String(key.value));
        if (isText && isScalar(value) && value.value !== null) value.value = value.source;
      }
    },
  });
  try {
    return document.toJS();
  } catch (error) {
    const { message } = error as Error;
    const alias = /^Unresolved alias.*?: (.*)/.exec(message)?.[1];
    return alias
      ? fail(needsQuotes, text.indexOf(`*${alias}`))
      : fail(`not valid YAML: ${message}`);
  }
}

function* bytesIn(source: ContentOrFile, fail: Fail): Task<Buffer> {
  const chunks: Buffer[] = [];
  let size = 0;
  yield* eachChunk(source, (chunk): undefined => {
    size += chunk.length;
    if (size > MAX_BYTES) fail('it is larger than 8 MiB; give large inputs with "from"');
    chunks.push(Buffer.from(chunk));
  });
  return Buffer.concat(chunks);
}

function* fileBytes(path: string, fail: Fail): Task<Buffer> {
  const { real } = realPathOf(path);
  const folder = Guard.open(dirname(real), null);
  try {
    const file = yield* open(folder, basename(real) || '.', { read: true, file: true });
    return yield* file.closeAfter(bytesIn(file, fail));
  } finally {
    folder.close();
  }
}

async function textOf(path: string, fail: Fail): Promise<string> {
  try {
    const bytes = await runAsync(
      path === '-' ? bytesIn(process.stdin, fail) : fileBytes(path, fail),
    );
    return new TextDecoder('utf-8', { fatal: true }).decode(bytes);
  } catch (error) {
    if (hasCode(error, 'ERR_ENCODING_INVALID_ENCODED_DATA'))
      fail('it is not UTF-8; save it as that');
    if (hasCode(error, 'ENOENT') && !path.startsWith('/dev/')) fail('there is no such file');
    if (hasCode(error, 'EISDIR')) fail('it is a directory, and not a JSON or YAML file');
    if (error instanceof RootguardError) throw error;
    return fail(`${(error as Error).message}; "-" reads a manifest from standard input`);
  }
}

/** Adds what only a file has: `$schema`, paths relative to it, and outputs without conditions. */
function adapt({ $schema: _, ...manifest }: Record<string, unknown>, base: string): Manifest {
  const { inputs, outputs } = manifest;
  const located = (path: unknown): unknown =>
    typeof path === 'string' && path !== ''
      ? resolve(base, path.replace(/^~(?=\/|$)/, homedir))
      : path;
  for (const [name, input] of Object.entries(isObject(inputs) ? inputs : {})) {
    if (!isObject(input)) continue;
    if (input.data !== undefined && typeof input.data !== 'string')
      throw invalidManifest(`inputs.${name}.data`, 'must be text; put it in quotes, or use "from"');
    if (input.from !== undefined) input.from = located(input.from);
    if (Array.isArray(input.gitDirs)) input.gitDirs = input.gitDirs.map(located);
  }
  if (isObject(outputs)) for (const name of Object.keys(outputs)) outputs[name] ??= {};
  return manifest;
}

/** `-` is standard input. `create` checks the result. */
export async function readManifest(path: string): Promise<Manifest> {
  let text = '';
  const fail: Fail = (fault, offset) => {
    const line = offset === undefined ? undefined : text.slice(0, offset).split('\n').length;
    const message = `The manifest ${path}${line ? `, line ${line}` : ''}: ${fault}.`;
    throw new RootguardError('invalid_manifest', message, { path, line });
  };
  text = (await textOf(path, fail)).replace(/\r\n?/g, '\n');
  if (text.trim() === '') fail('it is empty');
  if (text.includes('\0')) fail('it is not UTF-8; save it as that');
  const value = /\.json$/i.test(path) ? parseJson(text, fail) : await parseYaml(text, fail);
  if (!isObject(value)) return fail('it must hold keys such as "inputs" and "outputs"');
  return adapt(value, path === '-' ? '.' : dirname(path));
}

/** Turns an ENOENT from `create` into a mistake in the manifest, if it is about an input's `from`. */
export function blameMissingSource({ inputs = {} }: Manifest, error: SystemError): Error {
  const name =
    hasCode(error, 'ENOENT') && Object.keys(inputs).find((key) => inputs[key]?.from === error.path);
  if (!name) return error;
  return invalidManifest(`inputs.${name}.from`, `leads to ${error.path}, which does not exist`);
}
