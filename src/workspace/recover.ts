// Before a claimed directory is used: finishing what its record committed and a crash cut short.
import type { Guard } from '../guard/guard.js';
import type { Task } from '../native/task.js';
import { recoverRestore } from './checkpoint/swap.js';
import { recoverRepin } from './inputs/repin.js';
import type { RunRecord } from './run/record.js';

export function* recover(run: Guard, record: RunRecord): Task<void> {
  yield* recoverRepin(run, record);
  yield* recoverRestore(run, record);
}
