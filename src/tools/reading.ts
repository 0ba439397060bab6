// Tools that read files. Each remembers what it showed.

import type { Stats } from 'node:fs';
import { pathToFileURL } from 'node:url';
import { z } from 'zod';
import { RootguardError } from '../errors.js';
import { mediaTypeOf } from '../files/media.js';
import { versionOf } from '../files/version.js';
import type { Task } from '../native/task.js';
import {
  checkedEncoding,
  decode,
  hasCrEndings,
  LARGEST_CONVERTED,
  markedEncoding,
  UTF8,
  withoutBom,
} from '../text/form.js';
import { CR, LF } from '../text/match.js';
import { advise } from './advice.js';
import type { Place } from './directories.js';
import { excerpt, inMemory, type RandomAccess, type Range } from './excerpt.js';
import { printable, shorten, withNotes } from './output.js';
import { SMALL, withOpened } from './random-access.js';
import type { Session } from './session.js';
import {
  describeTool,
  encodingArgument,
  invalidArguments,
  type Media,
  offsetArgument,
  pathArgument,
  READ_ONLY,
} from './tool.js';

// This much of a large file shows whether it has a byte order mark, and how its lines end.
const SAMPLE = 16 * 1024;
// 5 MB in base64: the most that model APIs take, and twice over it fits an MCP client's buffer.
const LARGEST_MEDIA = 3_750_000;
const LEAST_USEFUL_ROOM = 200;

function* readWhole(file: RandomAccess, place: Place, most: number): Task<Buffer> {
  if (file.size > most) {
    const message = `${JSON.stringify(place.path)} has ${file.size} bytes, and at most ${most} of such a file can be read. Make a smaller copy of it.`;
    throw new RootguardError('limit_exceeded', message, { path: place.path });
  }
  // The files of /proc claim to be empty.
  return yield* file.read(0, file.size || SMALL);
}

interface Reading extends Range {
  encoding?: string | undefined;
}

/** A file's text in UTF-8, in which lines that ended in CR alone end in LF. */
function* converted(bytes: Buffer, encoding: string, path: string): Task<Buffer> {
  const utf8 =
    encoding === UTF8 ? bytes : Buffer.from(withoutBom(yield* decode(bytes, encoding, path)));
  return hasCrEndings(utf8) && !utf8.includes(0)
    ? Buffer.from(utf8.map((byte) => (byte === CR ? LF : byte)))
    : utf8;
}

function readText(place: Place, reading: Reading, room: number, session: Session): Promise<string> {
  function* textOf(file: RandomAccess, stats: Stats): Task<string> {
    const given = yield* checkedEncoding(reading.encoding);
    const start = yield* file.read(0, SAMPLE);
    const encoding = markedEncoding(start) ?? given ?? UTF8;
    const wholeUpTo =
      reading.head || reading.tail || reading.endLine ? SMALL : Math.max(SMALL, room);
    const isConverted =
      encoding !== UTF8 || (hasCrEndings(start) && file.size <= LARGEST_CONVERTED);
    if (file.size > wholeUpTo && !isConverted) {
      session.seen.remember(place, stats);
      return yield* excerpt(file, reading, room);
    }
    const bytes = yield* readWhole(file, place, Math.max(wholeUpTo, LARGEST_CONVERTED));
    const text = yield* converted(bytes, encoding, place.path);
    session.seen.remember(place, yield* versionOf(bytes));
    return yield* excerpt(inMemory(text), reading, room);
  }
  return place.guard.async(withOpened(place, textOf));
}

const textInput = {
  path: pathArgument,
  head: z
    .int()
    .min(0)
    .optional()
    .describe('Only the first N lines, from startLine if that is given.'),
  tail: z.int().min(0).optional().describe('Only the last N lines.'),
  startLine: z.int().min(1).optional().describe('The first line to read, counting from 1.'),
  endLine: z.int().min(1).optional().describe('The last line to read.'),
  encoding: encodingArgument,
  offset: offsetArgument,
};

async function readRange({ path, ...range }: Reading & { path: string }, session: Session) {
  const { head, tail, startLine, endLine } = range;
  if (head && tail)
    throw invalidArguments('Give only one of head and tail. Leave the other out, or make it 0.');
  if (startLine && endLine && endLine < startLine)
    throw invalidArguments(`endLine (${endLine}) comes before startLine (${startLine}).`);
  return readText(await session.directories.locate(path), range, session.maxOutput, session);
}

export const readTextFile = describeTool({
  name: 'read_text_file',
  title: 'Read Text File',
  description:
    'Read a file as text: all of it, its head, its tail or a range of lines. A long result is cut, and then ends with a note in brackets on how to get the rest.',
  input: textInput,
  annotations: READ_ONLY,
  run: readRange,
});

export const readFile = describeTool({
  name: 'read_file',
  title: 'Read File (Deprecated)',
  description: 'An older name for read_text_file.',
  input: textInput,
  annotations: READ_ONLY,
  run: readRange,
});

export const readMultipleFiles = describeTool({
  name: 'read_multiple_files',
  title: 'Read Multiple Files',
  description:
    'Read several text files in one call, each under its path. One that cannot be read does not stop the others.',
  input: { paths: z.array(z.string()).min(1), encoding: encodingArgument },
  annotations: READ_ONLY,
  async run({ paths, encoding }, session, signal) {
    const parts: string[] = [];
    let room = session.maxOutput;
    for (const path of paths) {
      if (room < LEAST_USEFUL_ROOM) break;
      signal?.throwIfAborted();
      const body = await session.directories
        .locate(path)
        .then((place) => readText(place, { encoding }, room, session))
        .then(
          (text) => `\n${text}\n`,
          (error) => ` Error - ${(advise(error, session.directories.paths) as Error).message}`,
        );
      const part = `${printable(shorten(path, 4096))}:${body}`;
      parts.push(part);
      room -= Buffer.byteLength(part) + 5;
    }
    const left = paths.length - parts.length;
    const note = `Cut after ${parts.length} of ${paths.length} files. For more, repeat the call with the last ${left} of the paths.`;
    return withNotes(parts.join('\n---\n'), left > 0 && note);
  },
});

export const readMediaFile = describeTool({
  name: 'read_media_file',
  title: 'Read Media File',
  description: 'Read an image, a sound or any other binary file, in base64 with its MIME type.',
  input: { path: pathArgument },
  annotations: READ_ONLY,
  async run({ path }, session): Promise<Media> {
    const place = await session.directories.locate(path);
    const most = Math.max(LARGEST_MEDIA, session.maxOutput);
    const bytes = await place.guard.async(
      withOpened(place, (file) => readWhole(file, place, most)),
    );
    session.seen.remember(place, await place.guard.async(versionOf(bytes)));
    const data = bytes.toString('base64');
    const mimeType = mediaTypeOf(place.real);
    const [type] = mimeType.split('/');
    // Model APIs refuse a whole request that holds a TIFF as an image.
    if (type === 'audio' || (type === 'image' && mimeType !== 'image/tiff'))
      return { type, data, mimeType };
    const uri = pathToFileURL(place.real).href;
    return {
      type: 'resource',
      resource: { uri, mimeType: 'application/octet-stream', blob: data },
    };
  },
});
