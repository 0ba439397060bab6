// What was learnt about an input at pinning, kept where the agent cannot see it. The manifest has
// the record's hash, so a record that is missing or damaged is never taken for an empty one.
import { hash } from 'node:crypto';
import { readVersioned } from '../../files/version.js';
import { writeAtomic } from '../../files/write.js';
import { ifPresent } from '../../guard/failure.js';
import type { Guard } from '../../guard/guard.js';
import type { EntryType } from '../../guard/listing.js';
import { breathe, type Task } from '../../native/task.js';
import type { Leaf } from '../../tree/hash.js';
import type { PinnedInput } from '../manifest/types.js';
import type { RunDirectory } from '../run/directory.js';
import { corrupt, FORMAT, type Format, parseStored } from '../run/format.js';

/** Holds NAME/record.json and NAME/ignored.jsonl. */
export const PINS = '.rootguard/pins';
const RECORD = 'record.json';
const IGNORED = 'ignored.jsonl';
const LINES_AT_A_STRETCH = 4096;

/** A directory where ignore rules start anew: the top of the input, or of a repository in it. */
export interface Area {
  path: string;
  /** The patterns that rank below its ignore files. */
  excludes: string;
  /** Files of the host that rank below those, and are read when they are needed. */
  elsewhere: string[];
  ignoresCase: boolean;
}

export const TOP_AREA: Area = { path: '', excludes: '', elsewhere: [], ignoresCase: false };

/** Where `commit` builds. Paths are relative to the input. */
export interface Base {
  /** The commit that was checked out, or null before the first. */
  commit: string | null;
  /** The input's path in its repository. */
  prefix: string;
  objectFormat: 'sha1' | 'sha256';
  /** What git would not have committed: untracked paths that it ignores, and frozen ones. */
  unwanted: string[];
}

/** Paths are relative to the input. */
export interface PinRecord {
  format: Format;
  areas: Area[];
  ignoreFiles: [directory: string, text: string][];
  /** Paths that git tracks and the pin lacks. */
  tracked: string[];
  /** Git directories in the source under another name than `.git`, which were left behind. */
  gitDirs: string[];
  /** Python environments that git does not track. What lies in them is ignored under any rules. */
  virtualenvs: string[];
  /** The source's hooks and git configuration, where they lie among its files. */
  autoRun: string[];
  /** For each repository that was made, what its refs pointed at. */
  tips: [repository: string, ids: string[]][];
  base?: Base | undefined;
  /** The hash of the list of ignored files that were copied. */
  ignored?: string | undefined;
}

/** An ignored file or link as the copy was given it. */
export interface IgnoredLeaf extends Leaf {
  stamp?: string | undefined;
}

export function emptyRecord(): PinRecord {
  return {
    format: FORMAT,
    areas: [],
    ignoreFiles: [],
    tracked: [],
    gitDirs: [],
    virtualenvs: [],
    autoRun: [],
    tips: [],
  };
}

/** Gives the hash for the manifest, unless there is nothing to record. */
export function* writeRecord(
  run: Guard,
  name: string,
  record: PinRecord,
  ignored: readonly IgnoredLeaf[],
): Task<string | undefined> {
  const pieces: Buffer[] = [];
  for (let at = 0; at < ignored.length; at += LINES_AT_A_STRETCH) {
    const lines = ignored
      .slice(at, at + LINES_AT_A_STRETCH)
      .map(({ path, type, size, sha256, target, stamp }) => [
        path,
        type,
        size,
        sha256,
        target,
        stamp,
      ]);
    pieces.push(Buffer.from(`${JSON.stringify(lines)}\n`));
    yield* breathe();
  }
  const list = pieces.length > 0 && (yield* writeAtomic(run, `${PINS}/${name}/${IGNORED}`, pieces));
  const text = JSON.stringify({ ...record, ignored: list ? list.version : undefined });
  if (text === JSON.stringify(emptyRecord())) return undefined;
  yield* writeAtomic(run, `${PINS}/${name}/${RECORD}`, `${text}\n`);
  return hash('sha256', `${text}\n`);
}

function* readChecked(run: RunDirectory, name: string, file: string, sha256: string): Task<Buffer> {
  const path = `${PINS}/${name}/${file}`;
  const found = yield* ifPresent(readVersioned(run.guard, path));
  if (found?.version === sha256) return found.data;
  throw corrupt(`${path} of run "${run.id}" is ${found ? 'damaged' : 'missing'}.`, { input: name });
}

export function* readRecord(run: RunDirectory, name: string, pin: PinnedInput): Task<PinRecord> {
  if (pin.record !== undefined) {
    const text = String(yield* readChecked(run, name, RECORD, pin.record));
    return parseStored<PinRecord>(text, `The record of input "${name}"`, () => true);
  }
  if (pin.repositories) return emptyRecord();
  // Format 1 has its rules in the manifest.
  const areas = [{ ...TOP_AREA, excludes: pin.gitignore?.join('\n') ?? '' }];
  return { ...emptyRecord(), format: 1, areas, tracked: [...(pin.tracked ?? [])] };
}

/** The ignored files and links that the copy was given. Their modes are not recorded. */
interface Given {
  leaves: ReadonlyMap<string, IgnoredLeaf>;
  links: readonly Leaf[];
}

const given = new WeakMap<PinnedInput, Given>();

export function* readIgnored(run: RunDirectory, name: string, record: PinRecord): Task<Given> {
  const pin = run.manifest.inputs[name] as PinnedInput;
  const leaves = new Map<string, IgnoredLeaf>();
  const links: Leaf[] = [];
  if (record.ignored === undefined || given.has(pin)) return given.get(pin) ?? { leaves, links };
  const bytes = yield* readChecked(run, name, IGNORED, record.ignored);
  for (let at = 0, end = 0; at < bytes.length; at = end) {
    end = bytes.indexOf('\n', at) + 1;
    const rows: [string, EntryType, number, string, string | null, string | null][] = JSON.parse(
      bytes.toString('utf8', at, end),
    );
    for (const [path, type, size, sha256, target, stamp] of rows) {
      const leaf = {
        path,
        type,
        mode: 0,
        size,
        sha256,
        target: target ?? undefined,
        stamp: stamp ?? undefined,
      };
      leaves.set(path, leaf);
      if (type === 'l') links.push(leaf);
    }
    yield* breathe();
  }
  given.set(pin, { leaves, links });
  return { leaves, links };
}
