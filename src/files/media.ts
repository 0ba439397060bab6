// The one table of media types.

const OFFICE = 'application/vnd.openxmlformats-officedocument.';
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
  ['audio/flac', 'flac'],
  ['audio/mpeg', 'mp3', /^(?:494433|ff[ef])/],
  ['audio/ogg', 'ogg'],
  ['audio/wav', 'wav', /^52494646.{8}57415645/],
  ['image/bmp', 'bmp'],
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

/** The type that a file's name suggests, or else `application/octet-stream`. */
export function mediaTypeOf(name: string): string {
  const extension = /\.(\w+)$/.exec(name)?.[1]?.toLowerCase() ?? '';
  return BY_EXTENSION.get(extension) ?? 'application/octet-stream';
}

/** What the first bytes of a file of this type match, as hex, if it has a signature. */
export function signatureOf(type: string): RegExp | undefined {
  return KNOWN.find(([known]) => known === type)?.[2];
}
