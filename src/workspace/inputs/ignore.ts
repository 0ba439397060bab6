// Whether an input's `ignore` names a path, decided without git. git itself is asked at pinning.
import { IgnoreFiles } from '../../git/ignore-files.js';
import { textAt } from '../../git/reading.js';
import { settled, type Task } from '../../native/task.js';
import type { EntryFilter } from '../../tree/survey.js';
import { coverOf } from '../manifest/manifest.js';
import type { Input } from '../manifest/types.js';
import type { Area, PinRecord } from './pin-record.js';

const SECRET = /(?:^|\/)\.env(?:\.[^/]*)?$/i;

/** Whether an ignored entry is kept from the copy unless the input asks for `secrets`. */
export const isSecret: EntryFilter = ({ path, type }) => type !== 'd' && SECRET.test(path);

export function ignoredByGlobs(ignore: Input['ignore']): EntryFilter {
  const globs = ignore === 'git' ? [] : (ignore ?? []);
  const covers = coverOf(globs.map((glob) => (glob.startsWith('/') ? glob : `**/${glob}`)));
  return ({ path }) => covers(path);
}

/** One set of ignore files. Those of a repository do not reach into a repository within it. */
export class GitIgnores {
  /** Deepest first. */
  readonly #areas: { prefix: string; files: IgnoreFiles; spell(text: string): string }[] = [];

  static *of(areas: readonly Area[]): Task<GitIgnores> {
    const ignores = new GitIgnores();
    for (const { path, excludes, elsewhere, ignoresCase } of areas) {
      // git folds ASCII only.
      const spell = (text: string): string =>
        ignoresCase ? text.replace(/[A-Z]+/g, (letters) => letters.toLowerCase()) : text;
      const texts = yield* settled(Promise.all(elsewhere.map(textAt)));
      const files = new IgnoreFiles([...texts, excludes].map((text) => spell(text ?? '')));
      ignores.#areas.push({ prefix: path && `${path}/`, files, spell });
    }
    ignores.#areas.sort((a, b) => b.prefix.length - a.prefix.length);
    return ignores;
  }

  #areaOf(path: string) {
    return this.#areas.find(({ prefix }) => path.startsWith(prefix));
  }

  add(directory: string, text: string): void {
    const area = this.#areaOf(`${directory}/`);
    area?.files.add(area.spell(directory.slice(area.prefix.length)), area.spell(text));
  }

  readonly ignores: EntryFilter = ({ path, type }) => {
    const area = this.#areaOf(path);
    return !!area?.files.ignores(area.spell(path.slice(area.prefix.length)), type === 'd');
  };
}

export function isInVirtualenv({ virtualenvs }: PinRecord, path: string): boolean {
  return virtualenvs.some((top) => path.startsWith(`${top}/`));
}

/** What the rules ignore as they were at pinning, whether or not it is tracked. */
export function* pinnedRules(ignore: Input['ignore'], record: PinRecord): Task<EntryFilter> {
  const rules = yield* GitIgnores.of(record.areas);
  for (const [directory, text] of record.ignoreFiles) rules.add(directory, text);
  const isNamed = ignore === 'git' ? rules.ignores : ignoredByGlobs(ignore);
  return (entry) => isNamed(entry) || isInVirtualenv(record, entry.path);
}
