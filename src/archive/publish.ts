// Moving a staged tree into place. Whatever is new moves whole, in one rename.

import type { Stats } from 'node:fs';
import { type Call, systemError } from '../errors.js';
import { W_OK } from '../files/place.js';
import { MOST_TRIES } from '../files/version.js';
import * as direct from '../guard/direct.js';
import { type Failure, failed } from '../guard/failure.js';
import type { Guard } from '../guard/guard.js';
import type { OpenFile } from '../guard/open-file.js';
import type { Route } from '../guard/route.js';
import { under } from '../guard/spelling.js';
import type { Task } from '../native/task.js';
import { unsafe } from './entry.js';
import type { Node } from './plan.js';
import type { Skipper } from './skip.js';

export class Publisher {
  constructor(
    readonly stage: OpenFile,
    readonly top: Guard,
    readonly route: Route,
    readonly overwrite: boolean,
  ) {}

  #callOn(node: Node): Call {
    return { syscall: 'extract', path: under(this.top.path, node.path) };
  }

  #checkReplaceable(node: Node): void {
    const call = this.#callOn(node);
    if (node.type !== 'directory' && node.taken === 'other') {
      if (!this.overwrite) throw systemError('EEXIST', call, 'pass overwrite: true to replace it');
      return;
    }
    const code = !this.overwrite ? 'EEXIST' : node.type === 'directory' ? 'ENOTDIR' : 'EISDIR';
    throw systemError(code, call, 'a file and a directory never replace each other');
  }

  /** Notes what is in the place of `node`, and gives whether that is a directory to merge into. */
  #merges(node: Node, found: Stats | Failure): boolean {
    if (failed(found) && found.isMissing) return false;
    if (failed(found) ? found.isLink : node.type === 'directory' && found.isSymbolicLink())
      throw unsafe(node.entry, 'would be written through a link in the destination');
    if (failed(found)) throw found.toError(this.#callOn(node));
    node.taken = found.isDirectory() ? 'directory' : 'other';
    if (node.type === 'directory' && node.taken === 'directory') return true;
    this.#checkReplaceable(node);
    return false;
  }

  /** Looks at the places of `nodes`, refuses every conflict, and gives the nodes to rename. */
  *survey(nodes: Node[], skipper?: Skipper): Task<Node[]> {
    const { top } = this;
    const moves: Node[] = [];
    for (let level = nodes; level.length > 0; ) {
      const found = yield* direct.attemptAll(
        level.map(({ path }) => direct.stat(top, path, { noFollow: true, sameMount: true })),
      );
      level = level.flatMap((node, i) => {
        try {
          if (this.#merges(node, found[i] as Stats | Failure))
            return [...(node.children?.values() ?? [])];
          moves.push(node);
        } catch (error) {
          if (!skipper?.skips(error)) throw error;
          skipper.remove(node);
        }
        return [];
      });
    }
    const parents = new Set(moves.map(({ parent }) => parent as Node));
    yield* direct.runAll([...parents].map(({ path }) => direct.access(top, path, W_OK)));
    return moves;
  }

  /** If the machine stops, a file that replaced another must not turn out empty. */
  *#sync(node: Node): Task<void> {
    const file = yield* direct.open(this.stage, node.path, { read: true }).run(this.#callOn(node));
    yield* file.closeAfter(file.sync());
  }

  *move(first: Node[]): Task<void> {
    const { stage, top } = this;
    for (let moves = first, round = 1; moves.length > 0; round++) {
      for (const node of moves) if (node.taken && node.type === 'file') yield* this.#sync(node);
      this.route.demandWrite();
      const outcomes = yield* direct.attemptAll(
        moves.map(({ path, taken }) =>
          direct.rename(stage, path, top, path, { exclusive: !taken }),
        ),
      );
      const overtaken = moves.filter((node, i) => {
        const outcome = outcomes[i];
        if (!failed(outcome)) return false;
        if (outcome.code === 'EEXIST' && round < MOST_TRIES) return true;
        throw outcome.toError(this.#callOn(node));
      });
      // Another extraction may have made the same directories meanwhile.
      moves = yield* this.survey(overtaken);
    }
  }
}
