// Extracting an archive: stage all of it, judge the whole, and only then publish.

import { hasCode, systemError } from '../errors.js';
import { type Content, eachChunk } from '../files/content.js';
import { makeTemporary, sweepLeftovers, type Temporary } from '../files/leftovers.js';
import { MOST_TRIES } from '../files/version.js';
import { open } from '../guard/contents.js';
import * as direct from '../guard/direct.js';
import { failed } from '../guard/failure.js';
import type { Guard } from '../guard/guard.js';
import { lookUp } from '../guard/metadata.js';
import type { OpenFile } from '../guard/open-file.js';
import { Route } from '../guard/route.js';
import type { Task } from '../native/task.js';
import { loadEncodings } from '../text/form.js';
import { lastNameOf, parentOf } from '../tree/entry.js';
import { removeTemporaryTree } from '../tree/remove.js';
import { type Entry, type NameEncoding, tooLarge } from './entry.js';
import { readArchive } from './formats.js';
import { checkLinks } from './links.js';
import { Plan } from './plan.js';
import { Publisher } from './publish.js';
import { Skipper } from './skip.js';
import { Stage } from './stage.js';
import { Unpacker } from './unpack.js';

/** Options of `root.extract`. */
export interface ExtractOptions {
  /** The most content to unpack, counted as it is unpacked. Default: 4 GiB. */
  maxBytes?: number | undefined;
  /** The most entries. Default: 500,000. */
  maxEntries?: number | undefined;
  /** How many leading names to drop from each entry, as tar's `--strip-components` does. */
  strip?: number | undefined;
  /** Replace existing files. By default one in the way is `EEXIST`, and nothing is extracted. */
  overwrite?: boolean | undefined;
  /** `'skip'` leaves unsafe entries out and lists them in `skipped`. Default: `'refuse'`. */
  unsafe?: 'refuse' | 'skip' | undefined;
  /** The encoding of a zip's names, such as `'cp932'`, where it does not mark them as UTF-8. */
  encoding?: string | undefined;
}

/** What `root.extract` gives. */
export interface ExtractResult {
  /** How many files and links were made. */
  files: number;
  /** The size of the content that was unpacked. */
  bytes: number;
  /** With `unsafe: 'skip'`, the archive's names for the entries that were left out, sorted. */
  skipped?: string[];
}

interface Destination {
  route: Route;
  /** The nearest directory that exists, and the names that lead on from it. */
  top: Guard;
  missing: string[];
}

const MAX_BYTES = 4 * 1024 ** 3;
const MAX_ENTRIES = 500_000;
const ZIP_BYTES_PER_ENTRY = 1024;

function* findDestination(guard: Guard, dest: string): Task<Destination> {
  const route = new Route(guard, 'write', 'extract', dest);
  for (let tries = 0; tries < MOST_TRIES; tries++) {
    const found = yield* lookUp(route, { directory: true });
    if (failed(found) && (route.isClimbing || found.code !== 'ENOENT')) throw found.toError();
    const missing: string[] = [];
    for (let path = route.clean.replace(/\/\.$/, ''); ; path = parentOf(path) || '.') {
      const above = new Route(guard, 'read', 'extract', dest, undefined, path);
      try {
        const top = yield* guard.enter(above);
        if (above.links === 0) return { route, top, missing };
        // A link has just appeared, and the rules have yet to judge the destination through it.
        top.close();
        break;
      } catch (error) {
        if (path === '.' || !hasCode(error, 'ENOENT')) throw error;
        missing.unshift(lastNameOf(path));
      }
    }
  }
  throw systemError('ELOOP', route);
}

function* loadEncoding(given: string): Task<NameEncoding> {
  const { checkEncoding, decodeExactly } = yield* loadEncodings();
  const name = checkEncoding(given);
  return { name, decode: (bytes) => decodeExactly(bytes, name) };
}

function* unpack(
  guard: Guard,
  source: Content | OpenFile,
  { route, top, missing }: Destination,
  { name, file: staging }: Temporary,
  options: ExtractOptions,
): Task<ExtractResult> {
  const { maxBytes = MAX_BYTES, maxEntries = MAX_ENTRIES, strip = 0 } = options;
  const encoding =
    options.encoding === undefined ? undefined : yield* loadEncoding(options.encoding);
  const ignoresCase = !failed(yield* direct.stat(top, name.toUpperCase()).attempt());
  const plan = new Plan(missing, route.scope, { strip, maxEntries, ignoresCase });
  const skipper = new Skipper(plan, options.unsafe === 'skip');
  const stage = new Stage(staging, top, plan.directories, maxBytes);
  const unpacker = new Unpacker(plan, stage, skipper);

  let spooled: OpenFile | undefined;
  function* spool(chunks: AsyncIterable<Buffer>): Task<OpenFile> {
    const { file } = yield* makeTemporary(staging, route, 0o600);
    spooled = file;
    let room = maxBytes * 1.01 + maxEntries * ZIP_BYTES_PER_ENTRY;
    yield* eachChunk(chunks, (chunk) => {
      room -= chunk.length;
      if (room < 0) throw tooLarge('maxBytes and maxEntries allow', { maxBytes, maxEntries });
      return file.write(chunk);
    });
    return file;
  }
  function visit(entry: Entry): Task<void> {
    route.demandWrite();
    return unpacker.add(entry);
  }
  try {
    yield* readArchive(source, { spool, visit, encoding });
  } finally {
    spooled?.release();
  }
  yield* unpacker.finish();

  const publisher = new Publisher(staging, top, route, options.overwrite === true);
  const moves = yield* publisher.survey([...(plan.top.children?.values() ?? [])], skipper);
  yield* stage.addSymlinks(plan.symlinks, yield* checkLinks(plan, top, guard.scope, skipper));
  yield* stage.finish();
  yield* publisher.move(moves.filter((node) => node.type !== 'symlink' || plan.symlinks.has(node)));
  route.report('changed');
  const result = { files: unpacker.files - skipper.removed, bytes: stage.bytes };
  return options.unsafe === 'skip' ? { ...result, skipped: [...skipper.names].sort() } : result;
}

function* removeStaging(top: Guard, staging: string): Task<void> {
  // After most extractions it is empty, and then `top` need not be listed.
  if (failed(yield* direct.rmdir(top, staging).attempt())) yield* removeTemporaryTree(top, staging);
}

/** A string is the archive's path in `guard`. For the async driver only. */
export function* extract(
  guard: Guard,
  source: Content | OpenFile,
  dest: string,
  options: ExtractOptions = {},
): Task<ExtractResult> {
  if (typeof source === 'string') {
    const archive = yield* open(guard, source, { read: true, file: true });
    return yield* archive.closeAfter(extract(guard, archive, dest, options));
  }
  const destination = yield* findDestination(guard, dest);
  const { top, route } = destination;
  try {
    yield* sweepLeftovers(top);
    const { name, file } = yield* makeTemporary(top, route, 0o700, true);
    try {
      return yield* unpack(guard, source, destination, { name, file }, options);
    } finally {
      yield* file.closeAfter(removeStaging(top, name));
    }
  } finally {
    top.close();
  }
}
