import { breathe, now, type Task } from '../native/task.js';

const LONGEST_STRETCH_MS = 5;
const STEPS_PER_LOOK = 16;

/** Keeps a long loop from stalling the event loop: `if (pace.isDue) yield* pace.pause()`. */
export class Pace {
  #steps = 0;
  #since = now();

  /** For a loop of small steps, since it looks at the clock only now and then. */
  get isDue(): boolean {
    return ++this.#steps % STEPS_PER_LOOK === 0 && this.isOver;
  }

  get isOver(): boolean {
    return now() - this.#since > LONGEST_STRETCH_MS;
  }

  *pause(): Task<void> {
    yield* breathe();
    this.#since = now();
  }
}

/** Visits each item, and lets the event loop turn now and then. */
export function* forEachPaced<T>(items: Iterable<T>, visit: (item: T) => unknown): Task<void> {
  const pace = new Pace();
  for (const item of items) {
    visit(item);
    if (pace.isDue) yield* pace.pause();
  }
}
