// Hearing of changes to one file or directory, without handing its path to the kernel.
import type { Stats } from 'node:fs';
import { hasCode } from '../../errors.js';
import type { Guard } from '../../guard/guard.js';
import { list } from '../../guard/listing.js';
import { statIfPresent } from '../../guard/metadata.js';
import type { OpenFile } from '../../guard/open-file.js';
import { Route } from '../../guard/route.js';
import { fromBytes } from '../../native/names.js';
import type { Task } from '../../native/task.js';
import { hasChanged, Poll } from './poll.js';

// biome-ignore lint/plugin: it is only ever given the kernel's name for an open descriptor
const { watch } = process.getBuiltinModule('node:fs');

const POLL_MS = 100;

export type EventType = 'rename' | 'change';

/** `name` is an entry of the directory, or "." for what is watched itself. */
export type Hear = (type: EventType, name: string) => void;

export interface Attachment {
  close(): void;
}

/** inotify follows this link to the open file, wherever its path leads by now. */
function byDescriptor(file: OpenFile, hear: Hear): Attachment | undefined {
  if (process.platform !== 'linux') return undefined;
  const isDirectory = file.stats.isDirectory();
  const path = `/proc/self/fd/${file.fd}${isDirectory ? '/.' : ''}`;
  try {
    return watch(path, { persistent: false, encoding: 'buffer' }, (type, name) =>
      hear(type, isDirectory && name ? fromBytes(name) : '.'),
    );
  } catch (error) {
    // There is no /proc, or Node's permission model hides it.
    if (hasCode(error, 'ENOENT', 'ERR_ACCESS_DENIED')) return undefined;
    throw error;
  }
}

function* survey(guard: Guard, path: string): Task<Map<string, Stats>> {
  const seen = new Map<string, Stats>();
  try {
    const own = yield* statIfPresent(guard, path, { noFollow: true });
    if (own) seen.set('.', own);
    const names = own?.isDirectory()
      ? (yield* list(new Route(guard, 'peek', 'watch', path))).names
      : [];
    for (const name of names) {
      const stats = yield* statIfPresent(guard, `${path}/${name}`, { noFollow: true });
      if (stats) seen.set(name, stats);
    }
  } catch {
    // What can no longer be reached counts as gone.
  }
  return seen;
}

function* byPolling(guard: Guard, path: string, hear: Hear): Task<Attachment> {
  let before = yield* survey(guard, path);
  const poll = new Poll(POLL_MS, async () => {
    const now = await guard.async(survey(guard, path));
    for (const name of new Set([...before.keys(), ...now.keys()])) {
      const [was, is] = [before.get(name), now.get(name)];
      // Some disks have no steady inode numbers, and others no steady birth times.
      if (!was || !is || (was.ino !== is.ino && was.birthtimeMs !== is.birthtimeMs))
        hear('rename', name);
      else if (!is.isDirectory() && hasChanged(was, is)) hear('change', name);
    }
    before = now;
  });
  poll.keepAlive(false);
  return poll;
}

/** `path` is the clean path that `file` was opened on. The file may be closed afterwards. */
export function* attach(guard: Guard, path: string, file: OpenFile, hear: Hear): Task<Attachment> {
  return byDescriptor(file, hear) ?? (yield* byPolling(guard, path, hear));
}
