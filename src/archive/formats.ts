// Telling the formats apart, by their first bytes and never by a name.
import { createGunzip } from 'node:zlib';
import { RootguardError } from '../errors.js';
import { type Content, chunksOf } from '../files/content.js';
import { OpenFile } from '../guard/open-file.js';
import { settled, type Task } from '../native/task.js';
import { unsupported, type Visit } from './entry.js';
import { CHUNK, decompressed, Input } from './input.js';
import { readTar } from './tar.js';
import { BLOCK, isBlank, isHeader } from './tar-header.js';

const OTHERS = {
  bzip2: '425a68',
  xz: 'fd377a585a00',
  zstd: '28b52ffd',
  '7z': '377abcaf271c',
  rar: '52617221',
};

/** Keeps a stream in a file. A zip is read from its end, so it cannot be read as it arrives. */
export type Spool = (chunks: AsyncIterable<Buffer>) => Task<OpenFile>;

function* formatOf(input: Input): Task<'tar' | 'gzip' | 'zip' | undefined> {
  const head = yield* input.peek(BLOCK);
  if (isHeader(head) || (head.length === BLOCK && isBlank(head))) return 'tar';
  const start = head.toString('hex', 0, 6);
  if (start.startsWith('1f8b')) return 'gzip';
  if (/^504b(0304|0506|0606|0708)/.test(start)) return 'zip';
  for (const [name, signature] of Object.entries(OTHERS))
    if (start.startsWith(signature)) throw unsupported(`The archive is in ${name} format`);
  return undefined;
}

/** Passes each entry of a tar, tar.gz or zip to `visit`. */
export function* readArchive(source: Content | OpenFile, spool: Spool, visit: Visit): Task<void> {
  const raw = new Input(chunksOf(source));
  let input = raw;
  try {
    let format = yield* formatOf(raw);
    if (format === 'zip') {
      const { readZip } = yield* settled(import('./zip.js'));
      const whole =
        Buffer.isBuffer(source) || source instanceof OpenFile ? source : yield* spool(raw.rest());
      const size = whole instanceof OpenFile ? (yield* whole.stat()).size : whole.length;
      return yield* readZip(whole, size, visit);
    }
    if (format === 'gzip') {
      input = new Input(decompressed(raw.rest(), createGunzip({ chunkSize: CHUNK })));
      format = yield* formatOf(input);
    }
    if (format !== 'tar') {
      const message = 'This is no tar, tar.gz or zip archive, or its start is damaged.';
      throw new RootguardError('corrupt', message);
    }
    yield* readTar(input, visit);
  } finally {
    input.close();
    raw.close();
  }
}
