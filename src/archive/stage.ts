// Building an archive's tree in a temporary directory, where no root can see it.
import type { Stats } from 'node:fs';
import { UNSUPPORTED } from '../files/place.js';
import * as direct from '../guard/direct.js';
import { type Failure, failed } from '../guard/failure.js';
import type { Guard } from '../guard/guard.js';
import type { OpenFile } from '../guard/open-file.js';
import { under } from '../guard/spelling.js';
import type { Task } from '../native/task.js';
import { OWNER } from '../tree/entry.js';
import { type Entry, type Take, tooLarge, unsafe } from './entry.js';
import type { Node } from './plan.js';

// Small files wait here, and are written many to a native call.
const ROOM = 4 * 1024 * 1024;
const LARGEST_SMALL = 1024 * 1024;
const MOST_WAITING = 2048;

type Job = [node: Node, call: direct.DirectCall<unknown>];

export class Stage {
  /** The size of the content so far. */
  bytes = 0;
  readonly #room = Buffer.allocUnsafeSlow(ROOM);
  #used = 0;
  #files: Job[] = [];
  #times: direct.DirectCall<void>[] = [];
  #directoriesMade = 0;
  /** What the archive says of directories, and whether each was made before it said so. */
  readonly #described = new Map<Node, { mode: number; mtime: number; isLate: boolean }>();

  /** `top` is where the tree will be published. `directories` grows as the archive is read. */
  constructor(
    readonly directory: OpenFile,
    readonly top: Guard,
    readonly directories: readonly Node[],
    readonly maxBytes: number,
  ) {}

  #checkRoom(total: number): void {
    const { maxBytes } = this;
    if (total > maxBytes) throw tooLarge(`maxBytes (${maxBytes}) of content`, { maxBytes });
  }

  #count(bytes: number): void {
    this.bytes += bytes;
    this.#checkRoom(this.bytes);
  }

  /** Reads a file, and counts its bytes as they come. */
  read(entry: Entry, take: Take): Task<void> {
    const before = this.bytes;
    return entry.read((chunk) => {
      this.#count(chunk.length);
      // A file that has proved large is refused by its stated size, so a bomb is not unpacked up
      // to the limit. Before that, the size may be mere damage.
      if (this.bytes - before > LARGEST_SMALL) this.#checkRoom(before + entry.size);
      return take(chunk);
    });
  }

  /** An error names the path that the entry was meant for, since the temporary one will be gone. */
  #check<T>(node: Node, outcome: T | Failure): T {
    if (!failed(outcome)) return outcome;
    if (outcome.code === 'EEXIST' || outcome.code === 'ELOOP')
      throw unsafe(node.entry, 'has the same name as another, as this disk compares names');
    throw outcome.toError({ syscall: 'extract', path: under(this.top.path, node.path) });
  }

  *#run(jobs: Job[], inOrder = false): Task<void> {
    const check = ([node]: Job, outcome: unknown): unknown => this.#check(node, outcome);
    yield* direct.each(jobs, ([, call]) => call, check, { inOrder });
  }

  /** Makes all that is waiting. */
  *flush(): Task<void> {
    const fresh = this.directories.slice(this.#directoriesMade).map((node): Job => {
      const described = this.#described.get(node);
      if (described) described.isLate = false;
      return [node, direct.mkdir(this.directory, node.path, described?.mode)];
    });
    this.#directoriesMade += fresh.length;
    yield* this.#run(fresh, true);
    yield* this.#run(this.#files.splice(0));
    // Failures are ignored, since not every disk keeps times or can hold every time.
    yield* direct.attemptAll(this.#times.splice(0));
    this.#used = 0;
  }

  addDirectory(node: Node, { mode, mtime }: Entry): void {
    // A directory that shuts out its owner could be neither filled nor removed.
    this.#described.set(node, { mode: (mode & 0o777) | OWNER, mtime, isLate: true });
  }

  *addFile(node: Node, entry: Entry): Task<void> {
    if (this.#files.length >= MOST_WAITING || this.#used + LARGEST_SMALL > ROOM)
      yield* this.flush();
    const mode = (entry.mode & 0o777) | 0o400;
    const room = this.#room.subarray(this.#used, this.#used + LARGEST_SMALL);
    let held = 0;
    let large: OpenFile | undefined;
    const stage = this;
    try {
      yield* this.read(entry, function* (chunk) {
        if (held + chunk.length <= room.length) {
          held += chunk.copy(room, held);
          return;
        }
        large ??= yield* stage.#create(node, mode);
        yield* large.write(room.subarray(0, held));
        held = chunk.length < room.length ? chunk.copy(room) : 0;
        if (held === 0) yield* large.write(chunk);
      });
    } catch (error) {
      large?.release();
      throw error;
    }
    const data = room.subarray(0, held);
    if (large) yield* large.closeAfter(large.write(data));
    else {
      this.#files.push([node, direct.createFile(this.directory, node.path, data, { mode })]);
      this.#used += held;
    }
    this.#times.push(direct.utimes(this.directory, node.path, { mtime: entry.mtime }));
  }

  *#create(node: Node, mode: number): Task<OpenFile> {
    yield* this.flush();
    const flags = { write: true, create: true, exclusive: true };
    return this.#check(node, yield* direct.open(this.directory, node.path, flags, mode).attempt());
  }

  /** Makes way for a later entry of the same name. */
  *remove(node: Node): Task<void> {
    yield* this.flush();
    this.#check(node, yield* direct.unlink(this.directory, node.path).attempt());
  }

  /** On a disk without hard links, this makes a copy. */
  *addHardLink(node: Node, original: Node): Task<void> {
    yield* this.flush();
    const ends = [this.directory, original.path, this.directory, node.path] as const;
    const linked = yield* direct.link(...ends).attempt();
    if (failed(linked) && [...UNSUPPORTED, 'EMLINK'].includes(linked.code)) {
      const copy = direct.copyFile(...ends, { exclusive: true, keepTimes: true });
      this.#count(this.#check(node, yield* copy.attempt()));
    } else this.#check(node, linked);
  }

  addSymlinks(links: Iterable<Node>, toDirectories: Set<Node>): Task<void> {
    const jobs = [...links].map((node): Job => {
      const toDirectory = toDirectories.has(node);
      return [node, direct.symlink(this.directory, node.path, node.target, { toDirectory })];
    });
    return this.#run(jobs);
  }

  /** Sets what the archive says of its directories, now that nothing more is put in them. */
  *finish(): Task<void> {
    const { directory } = this;
    const described = [...this.#described];
    const late = described.filter(([, { isLate }]) => isLate);
    const found = yield* direct.runAll(late.map(([{ path }]) => direct.stat(directory, path)));
    yield* direct.attemptAll([
      ...described.map(([{ path }, { mtime }]) => direct.utimes(directory, path, { mtime })),
      ...late.map(([{ path }, { mode }], i) => {
        // The directory was made with every permission, so its mode shows the umask.
        const wanted = (found[i] as Stats).mode & (mode | 0o7000);
        return direct.chmod(directory, path, wanted, { directory: true });
      }),
    ]);
  }
}
