// Delivery: stage copies of the outputs, verify those, store them, and write the record last.

import { Readable } from 'node:stream';
import { mapLimit, type Queue, untilAborted } from '../../concurrency.js';
import { hasCode, RootguardError } from '../../errors.js';
import { mkdir } from '../../guard/entries.js';
import type { Guard } from '../../guard/guard.js';
import { under } from '../../guard/spelling.js';
import { runAsync, settled } from '../../native/task.js';
import { milliseconds } from '../../store/duration.js';
import { inDirectory } from '../../tree/entry.js';
import { checkInputs, stale } from '../inputs/freshness.js';
import { newKey } from '../manifest/manifest.js';
import type { Pin, PinnedInput } from '../manifest/types.js';
import type { Claim } from '../run/claim.js';
import type { Context } from '../run/context.js';
import { type RunDirectory, withStaging } from '../run/directory.js';
import { isoTime } from '../run/format.js';
import { fileChunks, readAll, verified } from '../run/objects.js';
import { deliveredAt, type StoredDelivery, type StoredFile } from '../run/record.js';
import { messageOf } from '../run/store-client.js';
import { Tracker } from '../run/tracker.js';
import { hashingBlocks } from './blocks.js';
import { stageOutputs } from './contract.js';
import type { DeliverOptions, StagedFile, Staging } from './types.js';

const DEFAULT_RETAIN = milliseconds('30d') as number;
const SMALL_AT_ONCE = 16;
const LARGE = 2 * 1024 * 1024;

type Verify = (files: StagedFile[], staging: Pick<Staging, 'directory' | 'signal'>) => unknown;
type Options = Omit<DeliverOptions, 'verify'> & { verify: Verify | undefined; signal: AbortSignal };

export function pinOf({ sha256, size, version, pinnedAt, freshness }: PinnedInput): Pin {
  return { sha256, size, version, pinnedAt, freshness };
}

/** A copy's bytes, which must still be those that were hashed. */
function bytesOf(stage: Guard, file: StoredFile, reuse: boolean): AsyncGenerator<Buffer> {
  return verified(fileChunks(stage, file.name, reuse), file, () => {
    const message = `The staged copy of ${JSON.stringify(file.name)} was changed during verify, which may only read it.`;
    return new RootguardError('verification_failed', message);
  });
}

function stagedFile(stage: Guard, file: StoredFile): StagedFile {
  async function read(encoding?: BufferEncoding): Promise<Buffer | string> {
    const bytes = await readAll(bytesOf(stage, file, true), file.size);
    return encoding ? bytes.toString(encoding) : bytes;
  }
  return {
    ...file,
    path: under(stage.path, file.name),
    read: read as StagedFile['read'],
    stream: () => Readable.from(bytesOf(stage, file, false), { objectMode: false }),
  };
}

async function runVerify(
  stage: Guard,
  files: StoredFile[],
  { verify, signal }: Options,
): Promise<void> {
  let why = 'verify returned false';
  let cause: unknown;
  try {
    const staged = files.map((file) => stagedFile(stage, file));
    const verdict = Promise.resolve(verify?.(staged, { directory: stage.path, signal }));
    if ((await untilAborted(signal, verdict)) !== false) return;
  } catch (error) {
    signal.throwIfAborted();
    why = `verify failed: ${messageOf(error).replace(/\.$/, '')}`;
    cause = error;
  }
  throw new RootguardError('verification_failed', `Nothing was delivered, as ${why}.`, { cause });
}

async function storeDelivery(
  claim: Claim,
  run: RunDirectory,
  stage: Guard,
  { files, skipped }: Pick<StoredDelivery, 'files' | 'skipped'>,
  options: Options,
): Promise<void> {
  const { signal } = options;
  const { retain, inputs: pins } = run.manifest;
  const key = newKey();
  const tracker = new Tracker('store', options);
  tracker.expect(files);
  const events = [
    { type: 'deliver', files: files.length },
    { type: 'status', status: 'delivered' },
  ] as const;
  await run.journal.publish(claim, events, async (put) => {
    const send = (file: StoredFile): Promise<void> => {
      const { name, size, type, executable } = file;
      const chunks = tracker.through(hashingBlocks(bytesOf(stage, file, true), file));
      return put(deliveredAt(run.id, key, name), chunks, { size, type, executable, signal });
    };
    // A store may buffer several parts of each large file.
    const small = files.filter(({ size }) => size <= LARGE);
    await mapLimit(small, SMALL_AT_ONCE, send);
    for (const file of files) if (file.size > LARGE) await send(file);
    signal.throwIfAborted();

    const now = Date.now();
    const inputs = Object.fromEntries(
      Object.entries(pins).map(([name, pin]) => [name, pinOf(pin)]),
    );
    const expiresAt = isoTime(now + (retain ?? DEFAULT_RETAIN));
    const delivery = { key, expiresAt, expired: false, files, inputs, skipped };
    // An earlier write may have succeeded although its answer was lost, and a delivery is final.
    return (record) =>
      record.delivery
        ? {}
        : { status: 'delivered', error: null, stoppedAt: isoTime(now), delivery };
  });
}

function withDirectory(error: unknown, path: string): unknown {
  const isFull = hasCode(error, 'ENOSPC', 'EDQUOT');
  if (!isFull && !hasCode(error, 'store_unavailable', 'verification_failed', 'contract_violation'))
    return error;
  const failure = isFull
    ? new RootguardError('store_unavailable', `The disk is full: ${messageOf(error)}.`, {
        cause: error,
      })
    : (error as RootguardError);
  failure.message += ` The workspace is kept at ${path}, and can deliver again.`;
  return Object.assign(failure, { directory: path });
}

/** The copies lie in a directory called `outputs`, so that a verifier can lay out a run around it. */
function withOutputStage(
  context: Context,
  id: string,
  work: (stage: Guard) => Promise<void>,
): Promise<void> {
  return withStaging(context, id, 'out', async (staging) => {
    await runAsync(mkdir(staging, 'outputs'));
    await runAsync(inDirectory(staging, 'outputs', (stage) => settled(work(stage))));
  });
}

/** `queue` orders the run's other work. `verify` runs outside it, so that it may use the workspace. */
export async function deliver(
  claim: Claim,
  run: RunDirectory,
  queue: Queue,
  options: Options,
): Promise<void> {
  const { context, id } = claim;
  try {
    await withOutputStage(context, id, async (stage) => {
      const { inputs, ...staged } = await queue.add(async () => {
        if (context.lease !== undefined) await claim.update();
        await checkInputs(context, run, options);
        return { inputs: run.manifest.inputs, ...(await stageOutputs(run, stage, options)) };
      });
      await runVerify(stage, staged.files, options);
      await queue.add(() => {
        const name = Object.keys(inputs).find((name) => run.manifest.inputs[name] !== inputs[name]);
        if (name !== undefined) throw stale(name, 'it was repinned after the outputs were staged');
        return storeDelivery(claim, run, stage, staged, options);
      });
    });
  } catch (error) {
    if (!claim.record?.delivery) throw withDirectory(error, run.guard.path);
  }
}
