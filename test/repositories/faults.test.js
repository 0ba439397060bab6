// Whatever goes wrong, what the agent wrote is in the source, the run or the store.
import fs from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { canMount, mountTmpfs } from '../support/mounts.js';
import { isWindows } from '../support/platform.js';
import { failureOf, plant, scratch } from '../support/scratch.js';
import { leftIn, setUp, startWorker } from '../workspace/set-up.js';
import { CALLS } from './calls.js';
import { editing, filesOf, move, read, repository } from './set-up.js';

const RUNS = Number(process.env.ROOTGUARD_FAULT_RUNS ?? 4);
const path = fc.constantFrom('a', 'b', 'src/c', 'src/d', 'new/e', 'build/f', 'g.log');
const fault = fc.oneof(
  fc.constant({}),
  fc.record({ killAfter: fc.nat(60) }),
  fc.record({ room: fc.nat(14) }),
  fc.record({ free: fc.nat(24) }),
  fc.record({ damage: fc.nat(), how: fc.constantFrom('remove', 'cut', 'flip'), at: fc.nat() }),
);
const step = fc.oneof(
  { weight: 3, arbitrary: fc.record({ write: path }) },
  { weight: 1, arbitrary: fc.record({ from: path, to: path }) },
  { weight: 1, arbitrary: fc.record({ person: path }) },
  { weight: 5, arbitrary: fc.record({ call: fc.constantFrom(...Object.keys(CALLS)), fault }) },
);

const linesIn = (top) => (fs.existsSync(top) ? Object.values(filesOf(top)).join('') : '');

/** What a resume from the store alone would give. */
async function linesInStore(dir, id) {
  const elsewhere = setUp();
  fs.cpSync(join(dir, 'store'), join(elsewhere.dir, 'store'), { recursive: true });
  const ws = await elsewhere.resume(id).catch(() => {});
  return ws ? linesIn(ws.path) : '';
}

/** Spoils one file of bookkeeping, and gives back a function that mends it unless it was rewritten. */
function spoil(dir, { damage, how, at }) {
  const isBookkeeping =
    /(?:run|state|manifest|record|index)\.json$|\.rootguard\/(?:index|pins\/.*jsonl)$/;
  const files = leftIn(dir).filter(
    (each) => isBookkeeping.test(each) && !each.includes('.staging'),
  );
  if (files.length === 0) return () => {};
  const file = join(dir, files[damage % files.length]);
  const whole = fs.readFileSync(file);
  const spoilt = Buffer.from(how === 'cut' ? whole.subarray(0, at % whole.length) : whole);
  if (how === 'flip') spoilt[at % whole.length] ^= 1;
  if (how === 'remove') fs.rmSync(file);
  else fs.writeFileSync(file, spoilt);
  return () => {
    const isAsLeft = fs.existsSync(file) ? fs.readFileSync(file).equals(spoilt) : how === 'remove';
    if (isAsLeft && fs.existsSync(join(file, '..'))) fs.writeFileSync(file, whole);
  };
}

async function callWith({ workspaces, dir, ws }, disk, { call, fault }) {
  const { killAfter, room, free } = fault;
  if (killAfter !== undefined || room !== undefined) {
    const worker = startWorker('call', { dir, id: ws.id, call, room });
    await worker.next();
    if (killAfter !== undefined) await sleep(killAfter).then(worker.kill);
    return worker.closed;
  }
  const filler = join(disk, 'filler');
  if (free !== undefined && canMount) {
    await failureOf(() => fs.writeFileSync(filler, Buffer.alloc(2 ** 22)));
    fs.truncateSync(filler, Math.max(0, fs.statSync(filler).size - free * 4096));
  }
  const mend = fault.how && spoil(dir, fault);
  await CALLS[call](workspaces, ws.id).catch((error) => expect(error).toHaveProperty('code'));
  fs.rmSync(filler, { force: true });
  mend?.();
}

test.skipIf(isWindows)(
  'no line that the agent wrote is lost, whatever fails',
  { timeout: RUNS * 30_000 },
  async () => {
    const origin = repository({
      '.gitignore': 'build/\n*.log\n',
      a: 'a\n',
      b: 'b\n',
      'src/c': 'c\n',
    });
    const property = fc.asyncProperty(
      fc.array(step, { minLength: 14, maxLength: 20 }),
      async (steps) => {
        const disk = canMount ? mountTmpfs('4m') : scratch();
        const from = join(disk, 'source');
        fs.cpSync(origin, from, { recursive: true });
        const world = await editing(from, {}, {}, setUp({ dir: join(disk, 'agent') }));
        const { ws, copy, dir, workspaces } = world;
        await ws.close();
        const written = new Set();
        const has = (top, each) => fs.existsSync(join(top, each));
        for (const [i, each] of steps.entries()) {
          const { write, person, call } = each;
          const line = `line ${i} of the ${write ? 'agent' : 'person'}\n`;
          if (person)
            plant(from, { [person]: (has(from, person) ? read(from, person) : '') + line });
          else if (write && fs.existsSync(copy)) {
            plant(copy, { [write]: line + (has(copy, write) ? read(copy, write) : '') });
            written.add(line);
          } else if (each.from && has(copy, each.from) && !has(copy, each.to))
            move(copy, each.from, each.to);
          if (!call) continue;

          // Only the reaper, after `keep`, may drop what has been reported as ignored.
          const report =
            call === 'reapLater' &&
            fs.existsSync(copy) &&
            (await workspaces.changes(ws.id, 'repo', { ignored: true }).catch(() => {}));
          const isReported = ([file]) =>
            report.ignored?.some((top) => `${file}/`.startsWith(`${top}/`));
          const droppable = report ? Object.entries(filesOf(copy)).filter(isReported).join() : '';
          await callWith(world, disk, each);
          let kept = linesIn(from) + linesIn(ws.path);
          if ([...written].some((line) => !kept.includes(line)))
            kept += await linesInStore(dir, ws.id);
          for (const line of written)
            if (!kept.includes(line) && droppable.includes(line)) written.delete(line);
          expect([...written].filter((line) => !kept.includes(line))).toEqual([]);
        }
      },
    );
    await fc.assert(property, {
      seed: Number(process.env.ROOTGUARD_SEED ?? 12),
      numRuns: RUNS,
      endOnFailure: true,
    });
  },
);
