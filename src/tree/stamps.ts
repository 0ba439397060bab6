import * as direct from '../guard/direct.js';
import { failed } from '../guard/failure.js';
import type { Guard } from '../guard/guard.js';
import type { Task } from '../native/task.js';

// A second write within one tick of the kernel's clock leaves the time as it was.
const MARGIN_MS = 20;

/** A stamp for each entry, unless it has gone or its time is too recent or too coarse to tell by. */
export function* stampsOf(
  top: Guard,
  entries: readonly { path: string }[],
): Task<(string | undefined)[]> {
  const settled = Date.now() - MARGIN_MS;
  const stamps: (string | undefined)[] = [];
  yield* direct.each(
    entries,
    ({ path }) => direct.stat(top, path, { noFollow: true }),
    (_, stats) => {
      if (failed(stats)) return void stamps.push(undefined);
      const { ino, ctimeMs, mtimeMs } = stats;
      // A disk that keeps no change times reports the modification time, which anyone can set.
      const isUnsure = ctimeMs > settled || ctimeMs % 1000 === 0 || ctimeMs === mtimeMs;
      stamps.push(isUnsure ? undefined : `${ino} ${ctimeMs}`);
    },
  );
  return stamps;
}
