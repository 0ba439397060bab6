// Taking an archive's entries in whatever order they come, into the plan and onto the stage.

import type { Task } from '../native/task.js';
import { corrupt, type Entry, shown, unsafe } from './entry.js';
import type { Node, Plan } from './plan.js';
import type { Skipper } from './skip.js';
import type { Stage } from './stage.js';

interface Placement {
  node: Node;
  /** Whether an earlier entry had the same name. */
  isRepeat: boolean;
  /** What a hard link points to. */
  original: Node | undefined;
}

export class Unpacker {
  /** How many files and links the tree has. */
  files = 0;
  /** The paths of skipped entries. Hard links to them are skipped too. */
  readonly #skipped = new Set<string>();
  /** Hard links whose target has not come yet, by its path. */
  readonly #waiting = new Map<string, Entry[]>();

  constructor(
    readonly plan: Plan,
    readonly stage: Stage,
    readonly skipper: Skipper,
  ) {}

  #skip(entry: Entry, error: unknown): void {
    if (!this.skipper.skips(error)) throw error;
    this.skipper.names.add(entry.name);
    this.#skipped.add(this.plan.split(entry.name).join('/'));
  }

  /** Reads past a file that is not extracted. It counts all the same, as it could be a bomb. */
  *#discard(entry: Entry): Task<void> {
    if (entry.type === 'file') yield* this.stage.read(entry, () => undefined);
  }

  *add(entry: Entry): Task<void> {
    let names: string[] | undefined;
    try {
      names = this.plan.admit(entry);
    } catch (error) {
      this.#skip(entry, error);
    }
    if (!names) return yield* this.#discard(entry);
    // Each entry that is placed may free hard links to it, and those others in turn.
    const ready: [Entry, string[]][] = [[entry, names]];
    for (const [next, path] of ready) {
      if (!(yield* this.#place(next, path)) || this.#waiting.size === 0) continue;
      const key = path.join('/');
      for (const link of this.#waiting.get(key) ?? [])
        ready.push([link, this.plan.split(link.name)]);
      this.#waiting.delete(key);
    }
  }

  /** Gives nothing for a hard link that has to wait for its target. */
  #addToPlan(entry: Entry, names: string[]): Placement | undefined {
    const { plan } = this;
    const targetNames =
      entry.type === 'hardlink' ? plan.namesOf(entry.target, entry.name) : undefined;
    const original = targetNames && plan.original(targetNames, entry.name);
    if (targetNames && !original) {
      const key = targetNames.join('/');
      if (!this.#waiting.get(key)?.push(entry)) this.#waiting.set(key, [entry]);
      return undefined;
    }
    const type = original?.type ?? (entry.type as Node['type']);
    const { node, isRepeat } = plan.add(names, type, entry.name);
    if (type === 'symlink') {
      const { target } = original ?? entry;
      if (isRepeat && target !== node.target) throw unsafe(entry.name, 'is a link given twice');
      node.target = target;
    }
    return { node, isRepeat, original };
  }

  /** False if the entry has to wait or is skipped. */
  *#place(entry: Entry, names: string[]): Task<boolean> {
    const { stage } = this;
    let placement: Placement | undefined;
    try {
      placement = this.#addToPlan(entry, names);
    } catch (error) {
      this.#skip(entry, error);
      yield* this.#discard(entry);
    }
    if (!placement) return false;
    const { node, isRepeat, original } = placement;
    if (node.type === 'directory') stage.addDirectory(node, entry);
    else if (!isRepeat) this.files++;
    if (node.type === 'file' && node !== original) {
      // As in tar, the last of several files with one name wins.
      if (isRepeat) yield* stage.remove(node);
      yield* original ? stage.addHardLink(node, original) : stage.addFile(node, entry);
    }
    return true;
  }

  /** Deals with the hard links whose target never came. */
  *finish(): Task<void> {
    const { plan, skipper } = this;
    // A symlink on the way to a target may have come after the hard link.
    for (const [key, links] of this.#waiting) {
      for (const link of links) {
        try {
          plan.original(key.split('/'), link.name);
        } catch (error) {
          this.#skip(link, error);
          this.#waiting.delete(key);
        }
      }
    }
    // The loop also visits the paths that it adds.
    for (const key of this.#skipped) {
      for (const { name } of this.#waiting.get(key) ?? []) {
        skipper.names.add(name);
        this.#skipped.add(plan.split(name).join('/'));
      }
      this.#waiting.delete(key);
    }
    const [orphan] = [...this.#waiting.values()].flat();
    if (orphan) {
      const { name, target } = orphan;
      const why = `${shown(name)} is a hard link to ${shown(target)}, which it does not hold`;
      throw corrupt(why, { entry: name });
    }
    yield* this.stage.flush();
  }
}
