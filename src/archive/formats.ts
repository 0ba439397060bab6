// Telling the formats apart, by their bytes and never by a name.
import { createGunzip } from 'node:zlib';
import { RootguardError } from '../errors.js';
import { type Content, chunksOf } from '../files/content.js';
import { OpenFile } from '../guard/open-file.js';
import { settled, type Task } from '../native/task.js';
import { decompressed, decompressedInWorker } from './decompress.js';
import { corrupt, type NameEncoding, unsupported, type Visit } from './entry.js';
import { CHUNK, Input } from './input.js';
import { Tar } from './tar.js';
import { BLOCK, isBlank, isHeader } from './tar-header.js';

// Signatures are matched against the first bytes as hex.
const SIGNATURES = {
  zip: /^504b(?:0304|0506|0606|0708)/,
  gzip: /^1f8b/,
  bzip2: /^425a683[1-9]/,
  xz: /^fd377a585a00/,
  // pzstd starts with a skippable frame.
  zstd: /^(?:28b52ffd|5.2a4d18)/,
  '7z': /^377abcaf271c/,
  rar: /^52617221/,
  lzip: /^4c5a4950/,
  lzma: /^5d0000/,
  lz4: /^04224d18/,
  compress: /^1f9d/,
  ar: /^213c617263683e/,
  cpio: /^(?:3037303730|c771)/,
  rpm: /^edabeedb/,
};
type Format = keyof typeof SIGNATURES | 'tar';

/** How long a script or program before a zip may be. */
const LONGEST_STUB = 16 * 1024 * 1024;

export interface Reading {
  /** Keeps a stream in a file. A zip is read from its end, so it cannot be read as it arrives. */
  spool(chunks: AsyncIterable<Buffer>): Task<OpenFile>;
  visit: Visit;
  encoding: NameEncoding | undefined;
}

function* formatOf(input: Input): Task<Format | undefined> {
  const head = yield* input.peek(BLOCK);
  if (isHeader(head) || (head.length === BLOCK && isBlank(head))) return 'tar';
  const start = head.toString('hex', 0, 8);
  const format = Object.entries(SIGNATURES).find(([, signature]) => signature.test(start))?.[0];
  // A damaged tar must not pass for the stub of a zip that it holds.
  if (!format && head.toString('latin1', 257, 262) === 'ustar')
    throw corrupt('its first header fails its checksum');
  return format as Format | undefined;
}

function decompress(raw: Input, format: Format): Input {
  if (format === 'gzip')
    return new Input(decompressed(raw.rest(), createGunzip({ chunkSize: CHUNK })));
  if (format !== 'xz' && format !== 'bzip2' && format !== 'zstd')
    throw unsupported(`The archive is in ${format} format`);
  return new Input(decompressedInWorker(raw.rest(), format));
}

function* readCompressedTar(raw: Input, format: Format, visit: Visit): Task<void> {
  const input = decompress(raw, format);
  try {
    if ((yield* formatOf(input)) !== 'tar') {
      const message = `This ${format} stream holds no tar archive, or its start is damaged.`;
      throw new RootguardError('corrupt', message);
    }
    yield* new Tar(input, visit, { isCompressed: true }).read();
  } finally {
    input.close();
  }
}

/** Passes each entry of a tar, a compressed tar or a zip to `visit`. */
export function* readArchive(source: Content | OpenFile, reading: Reading): Task<void> {
  const { visit, encoding } = reading;
  const raw = new Input(chunksOf(source));
  try {
    const format = yield* formatOf(raw);
    if (format === 'tar') return yield* new Tar(raw, visit, { isCompressed: false }).read();
    if (format && format !== 'zip') return yield* readCompressedTar(raw, format, visit);
    if (!format && !(yield* raw.peek(LONGEST_STUB)).includes('PK\x03\x04'))
      throw new RootguardError(
        'corrupt',
        'This is no tar or zip archive, or its start is damaged.',
      );
    const { readZip } = yield* settled(import('./zip.js'));
    const isWhole = Buffer.isBuffer(source) || source instanceof OpenFile;
    yield* readZip(isWhole ? source : yield* reading.spool(raw.rest()), visit, encoding);
  } finally {
    raw.close();
  }
}
