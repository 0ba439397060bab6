// Replacing a file atomically.

import type { Hash } from 'node:crypto';
import { RootguardError } from '../errors.js';
import * as direct from '../guard/direct.js';
import { failed } from '../guard/failure.js';
import type { Guard } from '../guard/guard.js';
import { Route } from '../guard/route.js';
import type { Task } from '../native/task.js';
import { checkedEncoding, encode } from '../text/form.js';
import { parentOf } from '../tree/entry.js';
import { type ContentOrFile, eachChunk, toSource } from './content.js';
import { Draft } from './draft.js';
import { sweepLeftovers } from './leftovers.js';
import { inQueue, type LockOptions, withLock } from './lock.js';
import { Place, syncDirectory } from './place.js';
import { addToHash, despiteReplacement, newHash, versionConflict, versionOf } from './version.js';

/** Options of `root.write`. */
export interface WriteOptions {
  /** Write only if the file has this version. `null`: only if it does not exist. */
  ifVersion?: string | null | undefined;
  /** More than this is `limit_exceeded`, and nothing is written. */
  maxBytes?: number | undefined;
  /** `false` skips the syncs: still atomic if the process dies, but not if the machine does. */
  durable?: boolean | undefined;
  /** The mode of a new file, before the umask. An existing file keeps its own. Default: 0o666. */
  mode?: number | undefined;
  /** Milliseconds to wait for another process before `lock_timeout`. Default: 10,000. */
  lockTimeout?: number | undefined;
  /** The encoding in which to write a string. Default: UTF-8. */
  encoding?: string | undefined;
}

interface Replacing extends WriteOptions, LockOptions {
  /** The exact mode of the result, whatever the file had. A read-only file is replaced too. */
  forceMode?: number | undefined;
}

export interface Written {
  version: string;
  size: number;
}

// Up to this size, checking the version early costs less than writing a draft in vain.
const QUICK_TO_HASH = 1024 * 1024;

function checkSize(size: number, route: Route, { maxBytes }: WriteOptions): void {
  if (maxBytes === undefined || size <= maxBytes) return;
  const message = `The data for ${JSON.stringify(route.path)} is larger than maxBytes (${maxBytes}), so nothing was written.`;
  throw new RootguardError('limit_exceeded', message, { path: route.path, maxBytes });
}

/** Makes the missing directories above the end of `route`. A link on the way makes it stop short. */
function* makeParents(guard: Guard, route: Route, durable: boolean): Task<void> {
  let above = parentOf(route.clean) || '.';
  const made = yield* direct.mkdirs(guard, above).attempt();
  if (failed(made) && made.isLink) return;
  if (failed(made)) throw made.toError(route);
  for (let left = made; durable && left > 0; left--) {
    above = parentOf(above);
    yield* syncDirectory(guard, above);
  }
}

function* append(draft: Draft, chunk: Buffer, hash: Hash | undefined): Task<void> {
  draft.place.route.demandWrite();
  if (hash) yield* addToHash(hash, chunk);
  yield* draft.file.write(chunk);
}

/** Writes all of `source` to the draft, and leaves it ready to be published. */
export function* fill(draft: Draft, source: ContentOrFile, options: WriteOptions): Task<Written> {
  const hash = Buffer.isBuffer(source) ? undefined : newHash();
  let size = 0;
  yield* eachChunk(source, (chunk) => {
    size += chunk.length;
    checkSize(size, draft.place.route, options);
    return append(draft, chunk, hash);
  });
  yield* draft.copyTargetPermissions();
  if (options.durable !== false) yield* draft.file.sync();
  return { version: hash?.digest('hex') ?? (yield* versionOf(source as Buffer)), size };
}

function* compareAndPublish(draft: Draft, ifVersion: string | null | undefined): Task<void> {
  if (ifVersion !== null) {
    yield* draft.place.refresh();
    yield* draft.copyTargetPermissions();
    if (ifVersion !== undefined) yield* draft.place.expect(ifVersion);
  }
  yield* draft.publish(ifVersion === null);
}

function* complete(draft: Draft, source: ContentOrFile, options: Replacing): Task<Written> {
  const filled = yield* fill(draft, source, options);
  yield* withLock(draft.place.directory, options, () =>
    compareAndPublish(draft, options.ifVersion),
  );
  return filled;
}

function* replace(
  guard: Guard,
  route: Route,
  source: ContentOrFile,
  options: Replacing,
): Task<Written> {
  const { ifVersion, durable = true } = options;
  if (Buffer.isBuffer(source)) checkSize(source.length, route, options);
  const place = yield* Place.find(guard, route, () => {
    if (typeof ifVersion === 'string') throw versionConflict(route.path, ifVersion, null);
    route.demandWrite();
    return makeParents(guard, route, durable);
  });
  try {
    if (ifVersion !== undefined) {
      const isCostly = durable || !Buffer.isBuffer(source);
      const { found } = place;
      if (ifVersion === null ? found : !found || (isCostly && found.size <= QUICK_TO_HASH))
        yield* place.expect(ifVersion);
    }
    if (options.forceMode === undefined) yield* despiteReplacement(() => place.checkWritable());
    yield* sweepLeftovers(place.directory);
    const written = yield* Draft.with(place, options, (draft) => complete(draft, source, options));
    if (durable) yield* syncDirectory(place.directory);
    return written;
  } finally {
    place.directory.close();
  }
}

/** Text is encoded here, in its turn, since loading an encoding would let later writes overtake it. */
function* replaceWithText(
  guard: Guard,
  route: Route,
  text: string,
  options: Replacing,
): Task<Written> {
  const bytes = yield* encode(
    text,
    (yield* checkedEncoding(options.encoding)) as string,
    route.path,
  );
  return yield* replace(guard, route, bytes, options);
}

/** Runs the changes that this thread asks for under one path in the order of asking. */
export function inOrder<T>(guard: Guard, route: Route, work: (waited: number) => Task<T>): Task<T> {
  // A path with ".." in it has no clean form until it has been followed.
  return inQueue(`${guard.path}\0${route.isClimbing ? route.path : route.clean}`, 0, work);
}

/** Replaces or creates the file at `path`, through links, and makes its missing parents. */
export function* writeAtomic(
  guard: Guard,
  path: string,
  data: ContentOrFile,
  options: Replacing = {},
): Task<Written> {
  const source = toSource(data, 'data');
  const route = new Route(guard, 'write', 'open', path);
  // A stream may take any time, so it is not queued, where it would hold up others.
  if (!Buffer.isBuffer(source)) return yield* replace(guard, route, source, options);
  return yield* inOrder(guard, route, (waited) => {
    // On Node 20, a key that follows a spread makes every later use of the object slow.
    const how = { waited, ...options };
    return options.encoding === undefined
      ? replace(guard, route, source, how)
      : replaceWithText(guard, route, data as string, how);
  });
}
