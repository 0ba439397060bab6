// Tools that read files. Each remembers what it showed.

import type { Stats } from 'node:fs';
import { pathToFileURL } from 'node:url';
import { z } from 'zod';
import { RootguardError } from '../errors.js';
import { mediaTypeOf } from '../files/media.js';
import { versionOf } from '../files/version.js';
import type { Task } from '../native/task.js';
import { advise } from './advice.js';
import type { Place } from './directories.js';
import { asUtf8, excerpt, inMemory, isUtf16, type RandomAccess, type Range } from './excerpt.js';
import { printable, shorten, withNotes } from './output.js';
import { SMALL, withBytes } from './random-access.js';
import type { Session } from './session.js';
import {
  describeTool,
  invalidArguments,
  LOOKS,
  type Media,
  offsetArgument,
  pathArgument,
} from './tool.js';

const LARGEST_UTF16 = 64 * 1024 * 1024;
// 5 MB in base64: the most that model APIs take, and twice over it fits an MCP client's buffer.
const LARGEST_MEDIA = 3_750_000;
const LEAST_USEFUL_ROOM = 200;

function* readWhole(
  source: RandomAccess,
  place: Place,
  session: Session,
  most: number,
): Task<Buffer> {
  if (source.size > most) {
    const message = `${JSON.stringify(place.path)} has ${source.size} bytes, and at most ${most} of such a file can be read. Make a smaller copy of it.`;
    throw new RootguardError('limit_exceeded', message, { path: place.path });
  }
  // The files of /proc claim to be empty.
  const bytes = yield* source.read(0, source.size || SMALL);
  session.seen.remember(place, yield* versionOf(bytes));
  return bytes;
}

function* textOf(
  source: RandomAccess,
  stats: Stats,
  place: Place,
  range: Range,
  room: number,
  session: Session,
): Task<string> {
  const wholeUpTo = range.head || range.tail || range.endLine ? SMALL : Math.max(SMALL, room);
  if (source.size > wholeUpTo && !isUtf16(yield* source.read(0, 2))) {
    session.seen.remember(place, stats);
    return yield* excerpt(source, range, room);
  }
  const bytes = yield* readWhole(source, place, session, Math.max(wholeUpTo, LARGEST_UTF16));
  return yield* excerpt(inMemory(asUtf8(bytes)), range, room);
}

function readText(place: Place, range: Range, room: number, session: Session): Promise<string> {
  return withBytes(place, (source, stats) => textOf(source, stats, place, range, room, session));
}

const textInput = {
  path: pathArgument,
  head: z.int().min(0).optional().describe('Only the first N lines.'),
  tail: z.int().min(0).optional().describe('Only the last N lines.'),
  startLine: z.int().min(1).optional().describe('The first line to read, counting from 1.'),
  endLine: z.int().min(1).optional().describe('The last line to read.'),
  offset: offsetArgument,
};

async function readRange({ path, ...range }: Range & { path: string }, session: Session) {
  const { head, tail, startLine, endLine } = range;
  if ([head, tail, startLine ?? endLine].filter(Boolean).length > 1)
    throw invalidArguments('Give only one of: head, tail, or startLine and endLine.');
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
  annotations: LOOKS,
  run: readRange,
});

export const readFile = describeTool({
  name: 'read_file',
  title: 'Read File (Deprecated)',
  description: 'An older name for read_text_file.',
  input: textInput,
  annotations: LOOKS,
  run: readRange,
});

export const readMultipleFiles = describeTool({
  name: 'read_multiple_files',
  title: 'Read Multiple Files',
  description:
    'Read several text files in one call, each under its path. One that cannot be read does not stop the others.',
  input: { paths: z.array(z.string()).min(1) },
  annotations: LOOKS,
  async run({ paths }, session, signal) {
    const parts: string[] = [];
    let room = session.maxOutput;
    for (const path of paths) {
      if (room < LEAST_USEFUL_ROOM) break;
      signal?.throwIfAborted();
      const body = await session.directories
        .locate(path)
        .then((place) => readText(place, {}, room, session))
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
  annotations: LOOKS,
  async run({ path }, session): Promise<Media> {
    const place = await session.directories.locate(path);
    const most = Math.max(LARGEST_MEDIA, session.maxOutput);
    const bytes = await withBytes(place, (source) => readWhole(source, place, session, most));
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
