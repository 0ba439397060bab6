// Looks over an editable input's copy, and sorts its entries into those that count and those that do not.
import { DOT_GIT, IGNORE_FILE, isInDotGit } from '../../git/names.js';
import * as direct from '../../guard/direct.js';
import { failed } from '../../guard/failure.js';
import type { Guard } from '../../guard/guard.js';
import type { Scope } from '../../guard/scope.js';
import { isTemporary } from '../../guard/temporary.js';
import { fromBytes } from '../../native/names.js';
import type { Task } from '../../native/task.js';
import { joinPaths } from '../../tree/entry.js';
import { type Measured, measure } from '../../tree/hash.js';
import { type LevelEntry, walkByLevel } from '../../tree/levels.js';
import type { EntryFilter } from '../../tree/survey.js';
import type { Baseline } from '../inputs/baseline.js';
import { GitIgnores, isInVirtualenv, pinnedRules } from '../inputs/ignore.js';
import { scopeOfInput } from '../inputs/source.js';
import type { Tracker } from '../run/tracker.js';

const LARGEST_IGNORE_FILE = 1024 * 1024;

/** Paths are relative to the copy. */
export interface CopyListing {
  /** Files, links and directories that count. */
  entries: Measured[];
  /** The topmost ignored entries, and the repositories that the run itself made. */
  ignored: LevelEntry[];
  /** The paths of the repositories that were made at pinning and are still there. */
  repositories: string[];
  /** New entries that a rule keeps from ever being applied, and special files. */
  withheld: string[];
}

/** Whether the rules let the agent change an entry of the copy, or something beneath it. */
export function changeableIn(run: Scope, name: string): EntryFilter {
  const either = scopeOfInput(run, name);
  const copy = run.at(`work/${name}`);
  return ({ path, type }) => {
    const scope = copy.at(path);
    return (type === 'd' ? !scope.readOnly : scope.isWritable) && !either.at(path).denied;
  };
}

/** An ignore file that is too large, or closed to its owner, ignores nothing. That hides no change. */
function* readIgnoreFiles(top: Guard, level: readonly LevelEntry[], into: GitIgnores): Task<void> {
  const files = level.filter(({ name, type }) => name === IGNORE_FILE && type === 'f');
  const texts = yield* direct.attemptAll(
    files.map(({ path }) => direct.readFile(top, path, { maxBytes: LARGEST_IGNORE_FILE })),
  );
  for (const [i, text] of texts.entries()) {
    if (!failed(text)) into.add((files[i] as LevelEntry).parent, fromBytes(text));
    else if (!text.isMissing && !['EFBIG', 'EACCES'].includes(text.code)) throw text.toError();
  }
}

/** `top` is on the copy. A path is ignored only if the pinned rules and the present ones agree. */
export function* listCopy(baseline: Baseline, top: Guard, tracker: Tracker): Task<CopyListing> {
  const { run, name, pin, record, leaves, pinned, directories } = baseline;
  const isChangeable = changeableIn(run.scope, name);
  const wasIgnored = yield* pinnedRules(pin.ignore, record);
  // Format 1 has no record of the ignored files, without which none may be revealed.
  const present =
    pin.ignore === 'git' && record.format > 1 ? yield* GitIgnores.of(record.areas) : undefined;
  const tracked = new Set(record.tracked);
  const made = new Set(pin.repositories?.map((path) => joinPaths(path, DOT_GIT)) ?? [DOT_GIT]);
  const isKnown: EntryFilter = ({ path, type }) =>
    type === 'd'
      ? directories.has(path) || made.has(`${path}/${DOT_GIT}`)
      : leaves.has(path) || pinned.has(path) || tracked.has(path);
  const isIgnored: EntryFilter = (entry) =>
    wasIgnored(entry) && (!present || present.ignores(entry) || isInVirtualenv(record, entry.path));

  const counted: LevelEntry[] = [];
  const listing: CopyListing = { entries: [], ignored: [], repositories: [], withheld: [] };
  yield* walkByLevel(top, { reclaim: true, sameMount: true }, function* (level) {
    if (present) yield* readIgnoreFiles(top, level, present);
    const entered = new Set<string>();
    for (const entry of level) {
      const { path, type } = entry;
      if (isTemporary(entry.name)) continue;
      if (made.has(path)) listing.repositories.push(entry.parent);
      else if (isInDotGit(entry.name)) listing.ignored.push(entry);
      else if (!isKnown(entry) && isIgnored(entry)) listing.ignored.push(entry);
      else if (!'dfl'.includes(type) || !isChangeable(entry)) {
        if (!isKnown(entry)) listing.withheld.push(path);
      } else {
        tracker.count();
        counted.push(entry);
        if (type === 'd') entered.add(path);
      }
    }
    return entered;
  });
  listing.entries = yield* measure(top, counted, true);
  return listing;
}
