// Looks over an editable input's copy, and sorts its entries into those that count and those that do not.
import { DOT_GIT, IGNORE_FILE, isInDotGit } from '../../git/names.js';
import * as direct from '../../guard/direct.js';
import { failed } from '../../guard/failure.js';
import type { Guard } from '../../guard/guard.js';
import type { Scope } from '../../guard/scope.js';
import { isTemporary } from '../../guard/temporary.js';
import { fromBytes } from '../../native/names.js';
import type { Task } from '../../native/task.js';
import { joinPaths, lastNameOf } from '../../tree/entry.js';
import { nodeAt, type TreeNode } from '../../tree/snapshot.js';
import type { EntryFilter } from '../../tree/survey.js';
import { filterBeneath, type ViewFilter } from '../../tree/view.js';
import type { Baseline } from '../inputs/baseline.js';
import { GitIgnores, isInVirtualenv, pinnedRules } from '../inputs/ignore.js';
import type { Pinned } from '../inputs/pinned.js';
import { scopeOfInput } from '../inputs/source.js';
import type { Tracker } from '../run/tracker.js';

const LARGEST_IGNORE_FILE = 1024 * 1024;

/** Paths are relative to the copy. */
export interface CopyListing {
  /** The files, links and directories that count, or the one file that the copy is. */
  tree: TreeNode | undefined;
  /** The topmost ignored entries, and the repositories that the run itself made. */
  ignored: string[];
  /** The paths of the repositories that were made at pinning and are still there. */
  repositories: string[];
  /** New entries that a rule keeps from ever being applied, and special files. */
  withheld: string[];
  mounts: string[];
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
function* readIgnoreFile(run: Guard, path: string): Task<string | undefined> {
  const text = yield* direct.readFile(run, path, { maxBytes: LARGEST_IGNORE_FILE }).attempt();
  if (!failed(text)) return fromBytes(text);
  if (text.isMissing || text.isLink || ['EFBIG', 'EACCES'].includes(text.code)) return undefined;
  throw text.toError();
}

/** Ends a snapshot whose filter was made from an ignore file that has changed since. */
class RulesChanged extends Error {}

/** A path is ignored only if the pinned rules and the present ones agree. */
function* filterOf(baseline: Baseline): Task<ViewFilter> {
  const { run, name, pin, record, pinned, directories } = baseline;
  const isChangeable = changeableIn(run.scope, name);
  const wasIgnored = yield* pinnedRules(pin.ignore, record);
  // Format 1 did not record the user's ignored files, so new rules could pass those off as changes.
  const present =
    pin.ignore === 'git' && record.format > 1 ? yield* GitIgnores.of(record.areas) : undefined;
  const others = new Set([...record.tracked, ...writtenIn(baseline)]);
  const made = new Set(pin.repositories?.map((path) => joinPaths(path, DOT_GIT)) ?? [DOT_GIT]);
  const isKnown: EntryFilter = ({ path, type }) =>
    type === 'd'
      ? directories.has(path) || made.has(`${path}/${DOT_GIT}`)
      : pinned.has(path) || others.has(path);
  const isIgnored: EntryFilter = (entry) =>
    wasIgnored(entry) && (!present || present.ignores(entry) || isInVirtualenv(record, entry.path));
  const texts = new Map<string, string | undefined>();

  return filterBeneath(`work/${name}`, {
    *enter(directory, entries) {
      if (!present) return;
      const hasOne = entries.some(({ name, type }) => name === IGNORE_FILE && type === 'f');
      const path = `work/${name}/${joinPaths(directory, IGNORE_FILE)}`;
      const text = hasOne ? yield* readIgnoreFile(run.guard, path) : undefined;
      if (texts.has(directory) && texts.get(directory) !== text) throw new RulesChanged();
      if (!texts.has(directory) && text !== undefined) present.add(directory, text);
      texts.set(directory, text);
    },
    judge(path, type) {
      const entry = { path, type };
      const last = lastNameOf(path);
      if (isTemporary(last)) return false;
      if (made.has(path)) return 'repository';
      if (isInDotGit(last) || (!isKnown(entry) && isIgnored(entry))) return 'ignored';
      if ('dfl'.includes(type) && isChangeable(entry)) return true;
      return !isKnown(entry) && 'withheld';
    },
  });
}

function writtenIn({ applied }: Baseline): string[] {
  return [...applied].flatMap(([path, leaf]) => (leaf ? path : []));
}

/** For each pin, its copy's filter and the applied paths that it was made with. */
const filters = new WeakMap<Pinned, { filter: ViewFilter; written: string }>();

export function* listCopy(baseline: Baseline, tracker: Tracker): Task<CopyListing> {
  const { run, name, contents } = baseline;
  const place = `work/${name}`;
  const written = writtenIn(baseline).join('\0');
  const last = filters.get(contents);
  const filter = last?.written === written ? last.filter : yield* filterOf(baseline);
  filters.set(contents, { filter, written });
  // `work` and the copy itself are no entries of the input.
  const found = (entries: number, bytes: number): void => tracker.found(entries - 2, bytes);
  try {
    const { tree, noted } = yield* run.index.snapshot(filter, { found, advance: tracker.advance });
    const having = (wanted: string): string[] =>
      noted.filter(({ note }) => note === wanted).map(({ path }) => path.slice(place.length + 1));
    return {
      tree: nodeAt(tree, place),
      ignored: having('ignored'),
      repositories: having('repository').map((path) => path.slice(0, -DOT_GIT.length - 1)),
      withheld: having('withheld'),
      mounts: having('mount'),
    };
  } catch (error) {
    if (!(error instanceof RulesChanged)) throw error;
    filters.delete(contents);
    return yield* listCopy(baseline, tracker);
  }
}
