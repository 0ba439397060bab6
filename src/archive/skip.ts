// What `unsafe: 'skip'` leaves out.
import { hasCode } from '../errors.js';
import type { Node, Plan } from './plan.js';

export class Skipper {
  /** The archive's names for the entries that were left out. */
  readonly names = new Set<string>();
  /** How many of them are files or links that the plan once had. */
  removed = 0;

  constructor(
    private readonly plan: Plan,
    private readonly isOn: boolean,
  ) {}

  /** Whether `error` costs only its entry, and not the whole archive. */
  skips(error: unknown): boolean {
    return this.isOn && hasCode(error, 'unsafe_archive');
  }

  /** Leaves out a node of the plan, with all beneath it. */
  remove(node: Node): void {
    const leaves = this.plan.remove(node);
    this.removed += leaves.length;
    for (const { entry } of [node, ...leaves]) this.names.add(entry);
  }
}
