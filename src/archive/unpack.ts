// Taking an archive's entries in whatever order they come, into the plan and onto the stage.
import type { Task } from '../native/task.js';
import { corrupt, type Entry, shown, unsafe } from './entry.js';
import type { Plan } from './plan.js';
import type { Stage } from './stage.js';

export class Unpacker {
  /** How many files and links the tree has. */
  files = 0;
  /** Hard links whose target has not come yet, by its path. */
  readonly #waiting = new Map<string, Entry[]>();

  constructor(
    readonly plan: Plan,
    readonly stage: Stage,
  ) {}

  *add(entry: Entry): Task<void> {
    const names = this.plan.admit(entry);
    if (!names) {
      if (entry.type === 'file') yield* entry.read((chunk) => this.stage.count(chunk.length));
      return;
    }
    // Each entry that is placed may free hard links to it, and those others in turn.
    const ready: [Entry, string[]][] = [[entry, names]];
    for (const [next, path] of ready) {
      if (!(yield* this.#place(next, path)) || this.#waiting.size === 0) continue;
      const key = path.join('/');
      for (const link of this.#waiting.get(key) ?? [])
        ready.push([link, this.plan.namesOf(link.name, link.name)]);
      this.#waiting.delete(key);
    }
  }

  /** False if the entry has to wait. */
  *#place(entry: Entry, names: string[]): Task<boolean> {
    const { plan, stage } = this;
    const targetNames =
      entry.type === 'hardlink' ? plan.namesOf(entry.target, entry.name) : undefined;
    const original = targetNames && plan.original(targetNames, entry.name);
    if (targetNames && !original) {
      const key = targetNames.join('/');
      if (!this.#waiting.get(key)?.push(entry)) this.#waiting.set(key, [entry]);
      return false;
    }
    const type = original?.type ?? (entry.type as 'file' | 'directory' | 'symlink');
    const { node, isRepeat } = plan.add(names, type, entry.name);
    if (!isRepeat && type !== 'directory') this.files++;
    if (type === 'directory') stage.addDirectory(node, entry);
    else if (type === 'symlink') {
      const { target } = original ?? entry;
      if (isRepeat && target !== node.target) throw unsafe(entry.name, 'is a link given twice');
      node.target = target;
    } else if (node !== original) {
      // As in tar, the last of several files with one name wins.
      if (isRepeat) yield* stage.remove(node);
      yield* original ? stage.addHardLink(node, original) : stage.addFile(node, entry);
    }
    return true;
  }

  *finish(): Task<void> {
    const orphans = [...this.#waiting.values()].flat();
    // A symlink on the way to a target may have come after the hard link.
    for (const { name, target } of orphans)
      this.plan.original(this.plan.namesOf(target, name), name);
    for (const { name, target } of orphans.slice(0, 1))
      throw corrupt(`${shown(name)} is a hard link to ${shown(target)}, which it does not hold`, {
        entry: name,
      });
    yield* this.stage.flush();
  }
}
