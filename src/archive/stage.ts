// Building an archive's tree in a temporary directory, where no root can see it.
import { errorName, hasCode } from '../errors.js';
import { UNSUPPORTED } from '../files/place.js';
import { NO_LIMIT } from '../guard/contents.js';
import type { Guard } from '../guard/guard.js';
import { OpenFile } from '../guard/open-file.js';
import { toNative } from '../native/names.js';
import { latest } from '../native/stats.js';
import { Flag, type Handle, isFailure, Op, type Request, type Result } from '../native/table.js';
import type { Task } from '../native/task.js';
import { each, errorOf, hasFailed } from '../tree/each.js';
import { type Entry, tooLarge, unsafe } from './entry.js';
import type { Node } from './plan.js';

const NEW_FILE = Flag.Write | Flag.Create | Flag.Exclusive;
// Small files wait here, and are written many to a native call.
const ROOM = 4 * 1024 * 1024;
const LARGEST_SMALL = 1024 * 1024;
const MOST_WAITING = 2048;
const OWNER = 0o700;

type Job = [node: Node, request: Request];

export class Stage {
  /** Of content so far. */
  bytes = 0;
  readonly #room = Buffer.allocUnsafeSlow(ROOM);
  #used = 0;
  #files: Job[] = [];
  #times: Job[] = [];
  #directoriesMade = 0;
  /** What the archive says of directories, and whether each was made before it said so. */
  readonly #described = new Map<Node, { mode: number; mtime: number; isLate: boolean }>();

  /** `top` is where the tree will be published. `directories` grows as the archive is read. */
  constructor(
    readonly handle: Handle,
    readonly top: Guard,
    readonly directories: readonly Node[],
    readonly maxBytes: number,
  ) {}

  count(bytes: number): undefined {
    const { maxBytes } = this;
    this.bytes += bytes;
    if (this.bytes > maxBytes) throw tooLarge(`maxBytes (${maxBytes}) of content`, { maxBytes });
  }

  #check(node: Node, result: Result, syscall: string): Result {
    if (!hasFailed(result)) return result;
    const error = errorOf(result, syscall, this.top, node.path);
    if (!hasCode(error, 'EEXIST', 'ELOOP')) throw error;
    throw unsafe(node.entry, 'has the same name as another, as this disk compares names');
  }

  #run(jobs: Job[], syscall: string | undefined, inOrder = false): Task<void> {
    return each(jobs, {
      inOrder,
      request: ([, request]) => request,
      result: ([node], result) => syscall && this.#check(node, result, syscall),
    });
  }

  #timeOf(node: Node, mtime: number): Job {
    return [node, [Op.utimes, this.handle, toNative(node.path), Flag.Itself, Number.NaN, mtime]];
  }

  /** Makes all that is waiting. */
  *flush(): Task<void> {
    const fresh = this.directories.slice(this.#directoriesMade).map((node): Job => {
      const described = this.#described.get(node);
      if (described) described.isLate = false;
      return [node, [Op.mkdir, this.handle, toNative(node.path), 0, described?.mode ?? 0o777]];
    });
    this.#directoriesMade += fresh.length;
    yield* this.#run(fresh, 'mkdir', true);
    yield* this.#run(this.#files.splice(0), 'write');
    // Not every disk keeps times, or can hold every time.
    yield* this.#run(this.#times.splice(0), undefined);
    this.#used = 0;
  }

  addDirectory(node: Node, { mode, mtime }: Entry): void {
    // A directory that shuts out its owner could be neither filled nor removed.
    this.#described.set(node, { mode: (mode & 0o777) | OWNER, mtime, isLate: true });
  }

  *addFile(node: Node, entry: Entry): Task<void> {
    if (this.#files.length >= MOST_WAITING || this.#used + LARGEST_SMALL > ROOM)
      yield* this.flush();
    const path = toNative(node.path);
    const mode = (entry.mode & 0o777) | 0o400;
    const room = this.#room.subarray(this.#used, this.#used + LARGEST_SMALL);
    let held = 0;
    let large: OpenFile | undefined;
    const stage = this;
    try {
      yield* entry.read(function* (chunk) {
        stage.count(chunk.length);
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
      if (large) yield [Op.close, large.handle];
      throw error;
    }
    const data = room.subarray(0, held);
    if (large) yield* large.closeAfter(large.write(data));
    else {
      this.#files.push([node, [Op.writeFile, this.handle, path, NEW_FILE, mode, 0, data]]);
      this.#used += held;
    }
    this.#times.push(this.#timeOf(node, entry.mtime));
  }

  *#create(node: Node, mode: number): Task<OpenFile> {
    yield* this.flush();
    const opened: Result = yield [Op.open, this.handle, toNative(node.path), NEW_FILE, mode];
    return new OpenFile(this.#check(node, opened, 'open') as Handle, node.entry, latest().stats());
  }

  /** Makes way for a later entry of the same name. */
  *remove(node: Node): Task<void> {
    yield* this.flush();
    this.#check(node, yield [Op.unlink, this.handle, toNative(node.path)], 'unlink');
  }

  /** On a disk without hard links, this makes a copy. */
  *addHardLink(node: Node, original: Node): Task<void> {
    yield* this.flush();
    const { handle } = this;
    const [from, to] = [toNative(original.path), toNative(node.path)];
    const linked: Result = yield [Op.link, handle, from, 0, 0, 0, handle, to];
    if (isFailure(linked) && [...UNSUPPORTED, 'EMLINK'].includes(errorName(linked))) {
      const flags = Flag.Exclusive | Flag.KeepTimes;
      const copied: Result = yield [Op.copyFile, handle, from, flags, NO_LIMIT, 0, handle, to];
      this.count(this.#check(node, copied, 'copyfile') as number);
    } else this.#check(node, linked, 'link');
  }

  /** Windows has to be told which links lead to directories. */
  *addSymlinks(links: readonly Node[], toDirectories: Set<Node>): Task<void> {
    const jobs = links.map((node): Job => {
      const kind = toDirectories.has(node) ? Flag.Directory : 0;
      return [
        node,
        [Op.symlink, this.handle, toNative(node.path), kind, 0, 0, toNative(node.target)],
      ];
    });
    yield* this.#run(jobs, 'symlink');
  }

  /** Sets what the archive says of its directories, now that nothing more is put in them. */
  *finish(): Task<void> {
    const described = [...this.#described];
    const jobs = described.map(([node, { mtime }]) => this.#timeOf(node, mtime));
    yield* each(
      described.filter(([, { isLate }]) => isLate),
      {
        withStats: true,
        request: ([node]) => [Op.stat, this.handle, toNative(node.path)],
        result: ([node, { mode }], result, records, index) => {
          this.#check(node, result, 'stat');
          // The mode that it was made with shows the umask.
          const wanted = records.stats(index).mode & (mode | 0o7000);
          jobs.push([node, [Op.chmod, this.handle, toNative(node.path), Flag.Directory, wanted]]);
        },
      },
    );
    yield* this.#run(jobs, undefined);
  }
}
