// Changing part of a file. Reading, splicing and replacing all happen under the directory's lock.

import { RootguardError, systemError } from '../errors.js';
import * as direct from '../guard/direct.js';
import { failed } from '../guard/failure.js';
import type { Guard } from '../guard/guard.js';
import { Route } from '../guard/route.js';
import type { Task } from '../native/task.js';
import { type Editable, editable } from '../text/editable.js';
import { checkedEncoding, encode } from '../text/form.js';
import { diffAround } from '../text/hunks.js';
import { LARGEST_EDITED, type Spliced } from '../text/splice.js';
import { Draft } from './draft.js';
import { sweepLeftovers } from './leftovers.js';
import { type LockOptions, withLock } from './lock.js';
import { Place, syncDirectory } from './place.js';
import { despiteReplacement, versionConflict, versionOf } from './version.js';
import { fill, inOrder, type WriteOptions } from './write.js';

/** Options of `root.edit`. */
export interface EditOptions extends Pick<WriteOptions, 'durable' | 'lockTimeout'> {
  /** Edit only if the file has this version. */
  ifVersion?: string | undefined;
  /** Give the version and the diff that the edit would, and write nothing. */
  dryRun?: boolean | undefined;
  /** The file's encoding, if it is not UTF-8 and has no byte order mark. It is kept. */
  encoding?: string | undefined;
}

export interface Edited {
  version: string;
  diff: string;
}

/** Turns a file's text into its new text, as `applyEdits` does. */
type Rewrite = (file: Editable) => Task<Spliced>;

interface Outcome {
  version: string;
  before: Buffer;
  after: Spliced;
}

function* publishAs(draft: Draft, bytes: Buffer, options: EditOptions): Task<string> {
  const { version } = yield* fill(draft, bytes, options);
  yield* draft.publish(false);
  return version;
}

function tooLarge(path: string): RootguardError {
  const message = `${JSON.stringify(path)} is larger than ${LARGEST_EDITED / 2 ** 20} MiB, the most that can be edited. Write it again as a stream.`;
  return new RootguardError('limit_exceeded', message, { path });
}

/** Gives nothing if a link has taken the file's name since its place was found. */
function* rewriteAt(
  place: Place,
  change: Rewrite,
  options: EditOptions,
): Task<Outcome | undefined> {
  const { route, directory, name } = place;
  const { ifVersion } = options;
  const read = yield* direct
    .readFileWithStats(directory, name, { maxBytes: LARGEST_EDITED })
    .attempt();
  if (failed(read) && read.isLink) return undefined;
  if (failed(read)) throw read.code === 'EFBIG' ? tooLarge(route.path) : read.toError(route);
  const old = read.bytes;
  place.found = read.stats;
  if (options.dryRun) route.report('opened');
  yield* place.checkWritable();
  if (ifVersion !== undefined) {
    const actual = yield* versionOf(old);
    if (actual !== ifVersion) throw versionConflict(route.path, ifVersion, actual);
  }
  const file = yield* editable(old, yield* checkedEncoding(options.encoding), route.path);
  const { text: before, encoding } = file;
  const after = yield* change(file);
  const bytes = encoding
    ? yield* encode(after.bytes.toString(), encoding, route.path)
    : after.bytes;
  if (options.dryRun || bytes.equals(old))
    return { version: yield* versionOf(bytes), before, after };
  const version = yield* Draft.with(place, {}, (draft) => publishAs(draft, bytes, options));
  return { version, before, after };
}

function* findAndRewrite(
  guard: Guard,
  route: Route,
  change: Rewrite,
  options: EditOptions & LockOptions,
): Task<Outcome> {
  let outcome: Outcome | undefined;
  while (!outcome) {
    const place = yield* Place.find(guard, route, () => {
      throw systemError('ENOENT', route);
    });
    const { directory } = place;
    const work = (): Task<Outcome | undefined> => rewriteAt(place, change, options);
    try {
      if (options.dryRun) outcome = yield* despiteReplacement(work);
      else {
        yield* sweepLeftovers(directory);
        outcome = yield* withLock(directory, options, work);
        if (options.durable !== false) yield* syncDirectory(directory);
      }
    } finally {
      directory.close();
    }
  }
  return outcome;
}

/**
 * Replaces the file at `path` with what `change` makes of it, with no other writer in between.
 * `context` is how many unchanged lines the diff shows around each change.
 */
export function* rewrite(
  guard: Guard,
  path: string,
  change: Rewrite,
  options: EditOptions & { context?: number },
): Task<Edited> {
  const route = new Route(guard, 'write', 'open', path);
  const { version, before, after } = yield* inOrder(guard, route, (waited) =>
    findAndRewrite(guard, route, change, { waited, ...options }),
  );
  return {
    version,
    diff: diffAround(route.clean, before, after.bytes, after.kept, options.context),
  };
}
