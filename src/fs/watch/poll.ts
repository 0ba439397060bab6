import type { BigIntStats, Stats } from 'node:fs';

const { clearTimeout, setTimeout } = process.getBuiltinModule('node:timers');

const COMPARED = ['ctimeMs', 'mtimeMs', 'size', 'mode', 'uid', 'gid'] as const;

export function hasChanged(a: Stats | BigIntStats, b: Stats | BigIntStats): boolean {
  return COMPARED.some((field) => a[field] !== b[field]);
}

/** Calls `look` again and again, waiting `ms` after each time. */
export class Poll {
  #timer: NodeJS.Timeout;
  #isClosed = false;

  constructor(ms: number, look: () => Promise<void>) {
    this.#timer = setTimeout(async () => {
      await look();
      if (!this.#isClosed) this.#timer.refresh();
    }, ms);
  }

  keepAlive(keeps: boolean): void {
    if (keeps) this.#timer.ref();
    else this.#timer.unref();
  }

  close(): void {
    this.#isClosed = true;
    clearTimeout(this.#timer);
  }
}
