// Media types: the one that a name suggests, and whether a file is of the one declared for it.
import type { Guard } from '../../guard/guard.js';
import type { Task } from '../../native/task.js';
import { type Measured, openListed } from '../../tree/hash.js';

const OFFICE = 'application/vnd.openxmlformats-officedocument.';
const LARGEST_JSON = 500 * 1024 * 1024;
const HEAD = 1024;

// Signatures are matched against the first bytes as hex.
const ZIP = /^504b(?:0304|0506)/;
const KNOWN: [type: string, extensions: string, signature?: RegExp][] = [
  ['application/json', 'json'],
  ['application/pdf', 'pdf', /^(?:..)*?255044462d/],
  ['application/zip', 'zip', ZIP],
  ['application/gzip', 'gz tgz', /^1f8b/],
  ['application/zstd', 'zst', /^28b52ffd/],
  ['application/x-tar', 'tar'],
  ['application/wasm', 'wasm', /^0061736d/],
  ['application/xml', 'xml'],
  ['application/yaml', 'yaml yml'],
  ['application/vnd.apache.parquet', 'parquet', /^50415231/],
  ['application/vnd.sqlite3', 'sqlite', /^53514c69746520666f726d6174203300/],
  [`${OFFICE}wordprocessingml.document`, 'docx', ZIP],
  [`${OFFICE}spreadsheetml.sheet`, 'xlsx', ZIP],
  [`${OFFICE}presentationml.presentation`, 'pptx', ZIP],
  ['audio/mpeg', 'mp3', /^(?:494433|ff[ef])/],
  ['audio/wav', 'wav', /^52494646.{8}57415645/],
  ['image/gif', 'gif', /^474946383[79]61/],
  ['image/jpeg', 'jpg jpeg', /^ffd8ff/],
  ['image/png', 'png', /^89504e470d0a1a0a/],
  ['image/svg+xml', 'svg'],
  ['image/tiff', 'tif tiff', /^(?:49492[ab]00|4d4d002[ab])/],
  ['image/webp', 'webp', /^52494646.{8}57454250/],
  ['text/css', 'css'],
  ['text/csv', 'csv'],
  ['text/html', 'html htm'],
  ['text/javascript', 'js mjs cjs'],
  ['text/markdown', 'md'],
  ['text/plain', 'txt log'],
  ['video/mp4', 'mp4', /^.{8}66747970/],
];

const BY_EXTENSION = new Map(
  KNOWN.flatMap(([type, extensions]) => extensions.split(' ').map((each) => [each, type] as const)),
);

export function typeOfName(name: string): string {
  const extension = /\.(\w+)$/.exec(name)?.[1]?.toLowerCase() ?? '';
  return BY_EXTENSION.get(extension) ?? 'application/octet-stream';
}

function* head(guard: Guard, path: string, size: number): Task<Buffer> {
  const bytes = Buffer.allocUnsafe(size);
  const file = yield* openListed(guard, path);
  return bytes.subarray(0, file ? yield* file.closeAfter(file.read(bytes, 0)) : 0);
}

/** Why the file is not of `declared`, if it is not. */
export function* typeFault(
  guard: Guard,
  { path, size }: Measured,
  declared: string,
): Task<string | undefined> {
  const type = declared.replace(/ *;.*/, '').toLowerCase();
  if (type !== 'application/json' && !type.endsWith('+json')) {
    const signature = KNOWN.find(([known]) => known === type)?.[2];
    if (!signature || signature.test((yield* head(guard, path, HEAD)).toString('hex'))) return;
    return `does not start with the signature of ${type}`;
  }
  if (size > LARGEST_JSON)
    return 'is over 500 MiB, too large to be checked as JSON; declare no type';
  const bytes = yield* head(guard, path, size);
  try {
    JSON.parse(new TextDecoder('utf-8', { fatal: true }).decode(bytes));
    return undefined;
  } catch (error) {
    return error instanceof SyntaxError
      ? `is not JSON (${JSON.stringify(error.message).slice(1, -1)})`
      : 'is not JSON, which must be UTF-8';
  }
}
