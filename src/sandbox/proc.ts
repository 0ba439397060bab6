// What Linux tells of processes in /proc.
import { setTimeout } from 'node:timers/promises';
import { readFile } from '../guard/contents.js';
import { realpath } from '../guard/metadata.js';
import { Flag, Op } from '../native/table.js';
import type { Task } from '../native/task.js';
import { each } from '../tree/each.js';
import { host, namesIn } from './host.js';

const CLOSE_ON_EXEC = 0o2000000;
const LONGEST_INFO = 1 << 24;

/** The descriptors that this process would pass to any child: its parent's, or an addon's. */
export function* inheritable(): Task<number[]> {
  const found: number[] = [];
  const directory = yield* realpath(host(), '/proc/self/fdinfo');
  yield* each(yield* namesIn(directory), {
    request: (fd) => [
      Op.readFile,
      host().handle,
      `${directory.slice(1)}/${fd}`,
      Flag.Text,
      LONGEST_INFO,
    ],
    result(fd, info) {
      const flags = /^flags:\t(\d+)/m.exec(String(info))?.[1];
      if (flags && !(Number.parseInt(flags, 8) & CLOSE_ON_EXEC)) found.push(Number(fd));
    },
    inOrder: true,
  });
  return found;
}

/** The first process of a namespace becomes a zombie only when all the others are gone. */
export async function namespaceEnded(info: string): Promise<void> {
  const pid = /"child-pid": *(\d+)/.exec(info)?.[1];
  while (pid) {
    const status = await host()
      .async(readFile(host(), `proc/${pid}/status`, 0, 'utf8'))
      .catch(() => '');
    if (!/^NSpid:.*\t1$/m.test(status) || /^State:\t[ZX]/m.test(status)) return;
    await setTimeout(1);
  }
}
