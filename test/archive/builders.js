// Archives that no ordinary program would write.
import { execFileSync } from 'node:child_process';
import { crc32, deflateRawSync } from 'node:zlib';

const octal = (value, digits) => value.toString(8).padStart(digits, '0');

export function tarHeader({ name, type = '0', size = 0, mode = 0o644, target = '' }) {
  const header = Buffer.alloc(512);
  Buffer.from(name).copy(header, 0, 0, 100);
  header.write(octal(mode, 7), 100);
  header.write(octal(size, 11), 124);
  header.write(octal(1_700_000_000, 11), 136);
  header.write(`        ${type}${target}`, 148, 109);
  header.write('ustar\x0000', 257);
  const sum = header.reduce((total, byte) => total + byte);
  header.write(`${octal(sum, 6)}\0`, 148);
  return header;
}

export function tarEntry({ data = '', ...fields }) {
  const bytes = Buffer.from(data);
  const padding = Buffer.alloc((512 - (bytes.length % 512)) % 512);
  const long = (type, text) =>
    text?.length > 100 ? [tarEntry({ name: '././@LongLink', type, data: text })] : [];
  return Buffer.concat([
    ...long('L', fields.name),
    ...long('K', fields.target),
    tarHeader({ size: bytes.length, ...fields }),
    bytes,
    padding,
  ]);
}

export const tar = (entries) => Buffer.concat([...entries.map(tarEntry), Buffer.alloc(1024)]);

/** Runs `bytes` through a program such as `xz`, or `xz -9`. */
export function compress(command, bytes) {
  const [program, ...args] = command.split(' ');
  return execFileSync(program, ['-c', ...args], { input: bytes, maxBuffer: Infinity });
}

export const file = (name, data = name, mode = 0o644) => ({ name, data, mode });
export const directory = (name, mode = 0o755) => ({ name, type: '5', mode });
export const symlink = (name, target) => ({ name, type: '2', target, mode: 0o777 });
export const hardLink = (name, target) => ({ name, type: '1', target });

const UNIX_TYPES = { 0: 0o100000, 2: 0o120000, 3: 0o020000, 4: 0o060000, 5: 0o040000, 6: 0o010000 };

function fields(...pairs) {
  return Buffer.concat(
    pairs.map(([width, value]) => {
      const bytes = Buffer.alloc(width);
      bytes.writeUIntLE(value, 0, width);
      return bytes;
    }),
  );
}

/** Takes the same entries as `tar`. `size` overrides the stated size, and `offset` the data's place. */
export function zip(entries) {
  const [bodies, records] = [[], []];
  let at = 0;
  for (const entry of entries) {
    const { type = '0', mode = 0o644, flags = 0, method = 8 } = entry;
    const name = Buffer.from(entry.name);
    const extra = entry.extra ?? Buffer.alloc(0);
    const data = Buffer.from(entry.target ?? entry.data ?? '');
    const packed = entry.packed ?? (method === 8 ? deflateRawSync(data) : data);
    // biome-ignore format: the fields that both headers have
    const shared = fields([2, 20], [2, flags], [2, method], [4, 0x5821_0000], [4, crc32(data)],
      [4, packed.length], [4, entry.size ?? data.length], [2, name.length], [2, extra.length]);
    const attributes = (UNIX_TYPES[type] | mode) * 0x10000;
    const tail = fields([6, 0], [4, attributes], [4, entry.offset ?? at]);
    records.push(fields([4, 0x02014b50], [2, 0x0314]), shared, tail, name, extra);
    if (entry.offset !== undefined) continue;
    bodies.push(fields([4, 0x04034b50]), shared, name, extra, packed);
    at += 30 + name.length + extra.length + packed.length;
  }
  const list = Buffer.concat(records);
  const count = [2, entries.length];
  const end = fields([4, 0x06054b50], [4, 0], count, count, [4, list.length], [4, at], [2, 0]);
  return Buffer.concat([...bodies, list, end]);
}
