// Recording a run's events. They are appended to files in the run's directory, in batches when many
// come at once, and go to the store with the next checkpoint or the delivery.
import { Queue, together } from '../../concurrency.js';
import { writeAtomic } from '../../files/write.js';
import * as direct from '../../guard/direct.js';
import { failed, ifPresent } from '../../guard/failure.js';
import type { Guard } from '../../guard/guard.js';
import { isTemporary } from '../../guard/temporary.js';
import { runAsync, runSync, type Task } from '../../native/task.js';
import { Pace } from '../../tree/pace.js';
import { removeFiles } from '../../tree/prune.js';
import { newKey } from '../manifest/manifest.js';
import { isoTime } from '../run/format.js';
import { type Put, publish } from '../run/publish.js';
import type { RunRecord } from '../run/record.js';
import type { RecordChange, RecordWriter } from '../run/record-writer.js';
import { bounded, shortened } from './bounds.js';
import { appendStored } from './stored.js';
import type { Happening, RunEvent } from './types.js';

// `add` runs in the context of whoever wrote a file, and just-bash forbids the global setTimeout there.
const { setTimeout } = process.getBuiltinModule('node:timers');

const FOLDER = '.rootguard/journal';
// Within one wait, this many events are written at once, and the rest together at its end.
const WAIT_MS = 50;
const WRITTEN_AT_ONCE = 16;
const BOUND_AFTER = { events: 50_000, bytes: 8 * 1024 * 1024 };
const APPENDING = { write: true, append: true, create: true };

function linesOf(events: readonly RunEvent[]): string {
  return events.map((event) => `${JSON.stringify(event)}\n`).join('');
}

function* readEvents(run: Guard, name: string): Task<RunEvent[]> {
  const events: RunEvent[] = [];
  const bytes = yield* ifPresent(direct.readFile(run, `${FOLDER}/${name}`).run());
  const pace = new Pace();
  for (const line of bytes?.toString().split('\n') ?? []) {
    try {
      if (line) events.push(JSON.parse(line));
    } catch {
      // A crash or a full disk cut this line short.
    }
    if (pace.isDue) yield* pace.pause();
  }
  return events;
}

/** The journal's files in a run's directory, oldest first, each with its events. */
export function* readUnstored(run: Guard): Task<Map<string, RunEvent[]>> {
  const listing = yield* direct.list(run, FOLDER).attempt();
  if (failed(listing) && !listing.isMissing) throw listing.toError();
  const files = new Map<string, RunEvent[]>();
  for (const name of failed(listing) ? [] : listing.names)
    if (!isTemporary(name)) files.set(name, yield* readEvents(run, name));
  return files;
}

/** The events of those files that the store does not have yet. */
export function notTaken(files: Map<string, RunEvent[]>, record?: RunRecord): RunEvent[] {
  return [...files].flatMap(([name, events]) =>
    record?.journal?.taken.includes(name) ? [] : events,
  );
}

/** The journals of this process that have events in memory. */
export const unflushed = new Set<Journal>();

export class Journal {
  readonly #turns = new Queue();
  #pending: RunEvent[] = [];
  #boundAt = BOUND_AFTER.events;
  #timer: NodeJS.Timeout | undefined;
  #file: { name: string; size: number; boundAt: number } | undefined;
  #writtenAtOnce = 0;
  #time = { ms: 0, iso: '' };

  /** `guard` is the run's directory. */
  constructor(
    readonly guard: Guard,
    readonly id: string,
  ) {}

  #stamped(event: Happening): RunEvent {
    const ms = Date.now();
    if (ms !== this.#time.ms) this.#time = { ms, iso: isoTime(ms) };
    return Object.assign({ at: this.#time.iso }, shortened(event));
  }

  add(event: Happening): void {
    if (this.#pending.push(this.#stamped(event)) > this.#boundAt) {
      this.#pending = bounded(this.#pending);
      this.#boundAt = this.#pending.length + BOUND_AFTER.events;
    }
    this.#timer ??= setTimeout(() => {
      this.#timer = undefined;
      this.#writtenAtOnce = 0;
      void this.flush();
    }, WAIT_MS).unref();
    const isLarge = this.#file !== undefined && this.#file.size > this.#file.boundAt;
    const isQuick = this.#pending.length === 1 && this.#turns.isIdle && !isLarge;
    if (isQuick && this.#writtenAtOnce++ < WRITTEN_AT_ONCE) runSync(this.#flush());
    else unflushed.add(this);
  }

  /** Writes the waiting events to the directory. On a full disk they go on waiting. */
  flush(): Promise<void> {
    return this.#turns.add(() => runAsync(this.#flush()));
  }

  /** Flushes and ends the present file, which the next holder of the run may store and delete. */
  async endFile(): Promise<void> {
    await this.flush();
    this.#file = undefined;
  }

  *#flush(): Task<void> {
    const events = this.#pending.splice(0);
    try {
      if (events.length > 0) yield* this.#append(events);
      if (this.#pending.length === 0) unflushed.delete(this);
    } catch {
      this.#pending = [...events, ...this.#pending];
      unflushed.delete(this);
    }
  }

  *#append(events: readonly RunEvent[]): Task<void> {
    const { guard } = this;
    if (!this.#file) yield* direct.mkdirs(guard, FOLDER, 0o700).run();
    this.#file ??= { name: `${Date.now()}-${newKey()}`, size: 0, boundAt: BOUND_AFTER.bytes };
    const current = this.#file;
    const path = `${FOLDER}/${current.name}`;
    if (current.size > current.boundAt) {
      const text = linesOf(bounded(yield* readEvents(guard, current.name)));
      yield* writeAtomic(guard, path, text, { durable: false });
      current.size = text.length;
      current.boundAt = text.length + BOUND_AFTER.bytes;
    }
    const file = yield* direct.open(guard, path, APPENDING, 0o600).run();
    // The first newline ends a line that an earlier write left short.
    current.size += yield* file.closeAfter(file.write(`\n${linesOf(events)}`));
  }

  /** Stores the events that are not stored yet, if there are any. */
  async store(writer: RecordWriter): Promise<void> {
    const files = await runAsync(readUnstored(this.guard));
    if (this.#pending.length + notTaken(files, writer.record).length > 0)
      await this.publish(writer, [], async () => ({}));
  }

  /** As `publish`, and stores the journal with it. `events` count only if the change is committed. */
  async publish(
    writer: RecordWriter,
    events: readonly Happening[],
    upload: (put: Put) => Promise<RecordChange>,
  ): Promise<RunRecord> {
    const { context, id, record } = writer;
    const { waiting, files } = await this.#turns.add(async () => {
      this.#file = undefined;
      const files = await runAsync(readUnstored(this.guard));
      return { files, waiting: this.#pending.splice(0) };
    });
    const earlier = notTaken(files, record);
    const taken = [...files.keys()];
    const all = [...earlier, ...waiting, ...events.map((event) => this.#stamped(event))];
    let written: RunRecord;
    try {
      written = await publish(writer, async (put) => {
        const both = [upload(put), appendStored(context, id, record?.journal, all, put)] as const;
        const [change, stored] = await together(both);
        return (base) => ({
          ...(typeof change === 'function' ? change(base) : change),
          journal: { ...stored, taken },
        });
      });
    } catch (error) {
      this.#pending = [...waiting, ...this.#pending];
      await this.flush();
      throw error;
    }
    const paths = taken.map((name) => `${FOLDER}/${name}`);
    // The record names them, so a file that stays is not read again.
    await runAsync(removeFiles(this.guard, paths)).catch(() => {});
    return written;
  }
}
