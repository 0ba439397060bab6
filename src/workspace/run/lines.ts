// Long lists as gzipped JSON lines, which can be written and read without stalling the event loop.
import { promisify } from 'node:util';
import { gunzip, gzip, gzipSync } from 'node:zlib';
import { runAsync } from '../../native/task.js';
import { Pace } from '../../tree/pace.js';

const PIECE = 64 * 1024;

export async function encodeLines(rows: Iterable<unknown>): Promise<Buffer> {
  const pace = new Pace();
  const pieces: Buffer[] = [];
  let text = '';
  for (const row of rows) {
    text += `${JSON.stringify(row)}\n`;
    if (text.length < PIECE) continue;
    pieces.push(Buffer.from(text));
    text = '';
    if (pace.isOver) await runAsync(pace.pause());
  }
  if (pieces.length === 0) return gzipSync(text);
  // Half of the text is hashes, on which a higher level gains little.
  return promisify(gzip)(Buffer.concat([...pieces, Buffer.from(text)]), { level: 1 });
}

export async function decodeLines(bytes: Buffer, take: (line: string) => void): Promise<void> {
  const lines = await promisify(gunzip)(bytes);
  const pace = new Pace();
  for (let at = 0; at < lines.length; ) {
    const end = lines.indexOf('\n', at) + 1 || lines.length;
    take(lines.toString('utf8', at, end));
    at = end;
    if (pace.isDue) await runAsync(pace.pause());
  }
}
