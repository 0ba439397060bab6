import { hasCode } from '../../errors.js';
import { openRoute } from '../../guard/contents.js';
import { failed } from '../../guard/failure.js';
import type { Guard } from '../../guard/guard.js';
import { list } from '../../guard/listing.js';
import { lookUp } from '../../guard/metadata.js';
import { Route } from '../../guard/route.js';
import type { Scope } from '../../guard/scope.js';
import type { Task } from '../../native/task.js';
import { encode, type Options } from '../arguments.js';
import { type Attachment, attach, type EventType } from './attach.js';
import { Poll } from './poll.js';

const { EventEmitter } = process.getBuiltinModule('node:events');
const { basename, normalize } = process.getBuiltinModule('node:path');

const CLOSED_ROOT_CHECK_MS = 1000;
const MOST_REPEATS = 4;

export interface WatchSettings {
  recursive: boolean;
  encoding: Options['encoding'];
  ignores(name: string): boolean;
}

/** One watched file or directory. */
interface Watched {
  /** Clean, from the root. */
  path: string;
  /** What its events' names start with. */
  prefix: string;
  scope: Scope;
  ino: number;
  /** The entries that were seen while it was in its place. */
  known: Set<string>;
  attachment: Attachment;
}

/** Node's FSWatcher. Each event is checked against the root and the rules before it is emitted. */
export class FSWatcher extends EventEmitter {
  readonly #guard: Guard;
  readonly #settings: WatchSettings;
  readonly #name: string;
  readonly #watched = new Map<string, Watched>();
  /** Holds the process open, and notices the root closing. */
  readonly #life: Poll;
  #queue: Promise<void> = Promise.resolve();
  readonly #waiting = new Map<string, number>();
  #isClosed = false;

  constructor(guard: Guard, path: string, settings: WatchSettings) {
    super();
    this.#guard = guard;
    this.#settings = settings;
    this.#name = basename(path);
    this.#life = new Poll(CLOSED_ROOT_CHECK_MS, async () => {
      if (guard.closed) this.close();
    });
    try {
      guard.sync(this.#addTree(new Route(guard, 'read', 'watch', path), '', []));
    } catch (error) {
      this.close();
      throw Object.assign(error as Error, { filename: path });
    }
  }

  /** Watches an entry and, if recursive, the directories beneath it. `found` gets their entries. */
  *#addTree(top: Route, topPrefix: string, found: string[]): Task<void> {
    const queue: [Route, string][] = [[top, topPrefix]];
    for (const [route, prefix] of queue) {
      try {
        const { names, types } = yield* this.#add(route, prefix);
        for (const [i, name] of this.#settings.recursive ? names.entries() : []) {
          found.push(prefix + name);
          if (types[i] !== 'd' || this.#settings.ignores(prefix + name)) continue;
          queue.push([
            new Route(this.#guard, 'peek', 'watch', `${route.clean}/${name}`),
            `${prefix}${name}/`,
          ]);
        }
      } catch (error) {
        if (prefix === '' || !hasCode(error, 'ENOENT', 'ENOTDIR', 'ELOOP', 'EACCES')) throw error;
      }
    }
  }

  *#add(route: Route, prefix: string): Task<{ names: string[]; types: string }> {
    const guard = this.#guard;
    const file = yield* openRoute(guard, route, {
      read: true,
      directory: prefix !== '',
      noFollow: prefix !== '',
    });
    const hear = (type: EventType, name: string): void => {
      // A storm of events on one name must not pile up faster than they can be checked.
      const key = `${type}/${prefix}${name}`;
      const waiting = this.#waiting.get(key) ?? 0;
      if (waiting === MOST_REPEATS) return;
      this.#waiting.set(key, waiting + 1);
      this.#queue = this.#queue.then(() => {
        const left = (this.#waiting.get(key) as number) - 1;
        if (left > 0) this.#waiting.set(key, left);
        else this.#waiting.delete(key);
        return this.#deliver(prefix, type, name);
      });
    };
    const attachment = yield* file.closeAfter(attach(guard, route.clean, file, hear));
    const known = new Set<string>();
    const scope = this.#scopeOf(prefix)?.and(route.scope) ?? route.scope;
    this.#watched.get(prefix)?.attachment.close();
    this.#watched.set(prefix, {
      path: route.clean,
      prefix,
      scope,
      ino: file.stats.ino,
      known,
      attachment,
    });
    if (this.#isClosed) attachment.close();
    route.scope = scope;
    const listing = file.stats.isDirectory() ? yield* list(route) : { names: [], types: '' };
    for (const name of listing.names) known.add(name);
    return listing;
  }

  /** The rules beneath the path that the caller named, which may be a link. */
  #scopeOf(prefix: string): Scope | undefined {
    return this.#watched.get('')?.scope.at(prefix.slice(0, -1));
  }

  /** The inode number of the directory at `path`, if there is one. */
  *#directoryAt(path: string): Task<number | undefined> {
    try {
      const route = new Route(this.#guard, 'peek', 'watch', path);
      const found = yield* lookUp(route, { noFollow: true, directory: true });
      return failed(found) || route.links > 0 ? undefined : found.ino;
    } catch {
      return undefined;
    }
  }

  /** The events that follow from what the kernel reported. */
  *#check(watched: Watched, type: EventType, name: string): Task<[EventType, string][]> {
    if (name === '.') return watched.prefix === '' ? [[type, this.#name]] : [];
    if (watched.scope.child(name).denied) return [];
    const shown = watched.prefix + name;
    // The kernel goes on reporting on a directory that was moved, even out of the root. All that
    // may be said of it then is that the entries which were seen here are gone.
    const isInPlace = (yield* this.#directoryAt(watched.path)) === watched.ino;
    if (!isInPlace) return watched.known.delete(name) ? [['rename', shown]] : [];
    watched.known.add(name);
    if (type === 'change') return [[type, shown]];

    const path = `${watched.path}/${name}`;
    const found = [shown];
    if (failed(yield* lookUp(new Route(this.#guard, 'peek', 'watch', path), { noFollow: true })))
      watched.known.delete(name);
    if (this.#settings.recursive && !this.#settings.ignores(shown)) {
      const ino = yield* this.#directoryAt(path);
      const old = this.#watched.get(`${shown}/`);
      if (old && old.ino !== ino) this.#drop(old.prefix, found);
      if (ino !== undefined && old?.ino !== ino)
        yield* this.#addTree(new Route(this.#guard, 'peek', 'watch', path), `${shown}/`, found);
    }
    return found.map((each) => ['rename', each]);
  }

  /** Stops watching all beneath `prefix`. `gone` gets the entries that were known there. */
  #drop(prefix: string, gone: string[]): void {
    for (const watched of this.#watched.values()) {
      if (!watched.prefix.startsWith(prefix)) continue;
      watched.attachment.close();
      this.#watched.delete(watched.prefix);
      for (const name of watched.known) gone.push(watched.prefix + name);
    }
  }

  async #deliver(prefix: string, type: EventType, name: string): Promise<void> {
    const watched = this.#watched.get(prefix);
    if (!watched) return;
    // On the next tick, so that a listener's exception is an uncaught one, as in Node.
    const emit = (...event: [string, ...unknown[]]): void =>
      process.nextTick(() => this.#isClosed || this.emit(...event));
    try {
      for (const [kind, shown] of await this.#guard.async(this.#check(watched, type, name))) {
        if (!this.#settings.ignores(shown))
          emit('change', kind, encode(normalize(shown), this.#settings.encoding));
      }
    } catch (error) {
      // Anything but a failure to add a watch means that the tree changed during the check.
      if (hasCode(error, 'ENOSPC', 'EMFILE', 'ENFILE', 'ENOMEM')) emit('error', error);
    }
  }

  close(): void {
    if (this.#isClosed) return;
    this.#isClosed = true;
    this.#life.close();
    this.#drop('', []);
    process.nextTick(() => this.emit('close'));
  }

  ref(): this {
    this.#life.keepAlive(true);
    return this;
  }

  unref(): this {
    this.#life.keepAlive(false);
    return this;
  }
}
