// Moving a staged tree into place. Whatever is new moves whole, in one rename.
import { errorName, systemError } from '../errors.js';
import { MOST_TRIES } from '../files/version.js';
import type { Guard } from '../guard/guard.js';
import { isMissing } from '../guard/metadata.js';
import { OpenFile } from '../guard/open-file.js';
import type { Route } from '../guard/route.js';
import { under } from '../guard/spelling.js';
import { toNative } from '../native/names.js';
import { latest } from '../native/stats.js';
import { Flag, type Handle, isFailure, isLink, Op, type Result } from '../native/table.js';
import type { Task } from '../native/task.js';
import { each, errorOf, hasFailed } from '../tree/each.js';
import { unsafe } from './entry.js';
import type { Node } from './plan.js';

const W_OK = 2;

export class Publisher {
  constructor(
    readonly stage: Handle,
    readonly top: Guard,
    readonly route: Route,
    readonly overwrite: boolean,
  ) {}

  #check(node: Node, result: Result, syscall: string): void {
    if (hasFailed(result)) throw errorOf(result, syscall, this.top, node.path);
  }

  #checkReplaceable(node: Node): void {
    const call = { syscall: 'extract', path: under(this.top.path, node.path) };
    if (node.type !== 'directory' && node.taken === 'other') {
      if (!this.overwrite) throw systemError('EEXIST', call, 'pass overwrite: true to replace it');
      return;
    }
    const code = !this.overwrite ? 'EEXIST' : node.type === 'directory' ? 'ENOTDIR' : 'EISDIR';
    throw systemError(code, call, 'a file and a directory never replace each other');
  }

  /** Looks at the places of `nodes`, refuses every conflict, and gives the nodes to rename. */
  *survey(nodes: Node[]): Task<Node[]> {
    const { handle } = this.top;
    const moves: Node[] = [];
    for (let level = nodes; level.length > 0; ) {
      const merged: Node[] = [];
      yield* each(level, {
        withStats: true,
        request: ({ path }) => [Op.stat, handle, toNative(path), Flag.Itself | Flag.SameMount],
        result: (node, result, records, index) => {
          if (isMissing(result)) return moves.push(node);
          const stats = hasFailed(result) ? undefined : records.stats(index);
          if (isLink(result) || (node.type === 'directory' && stats?.isSymbolicLink()))
            throw unsafe(node.entry, 'would be written through a link in the destination');
          this.#check(node, result, 'extract');
          node.taken = stats?.isDirectory() ? 'directory' : 'other';
          if (node.type === 'directory' && node.taken === 'directory') return merged.push(node);
          this.#checkReplaceable(node);
          return moves.push(node);
        },
      });
      level = merged.flatMap(({ children }) => [...(children?.values() ?? [])]);
    }
    yield* each([...new Set(moves.map(({ parent }) => parent as Node))], {
      request: ({ path }) => [Op.access, handle, toNative(path || '.'), 0, W_OK],
      result: (parent, result) => this.#check(parent, result, 'extract'),
    });
    return moves;
  }

  /** If the machine stops, a file that replaced another must not turn out empty. */
  *#sync(node: Node): Task<void> {
    const opened: Result = yield [Op.open, this.stage, toNative(node.path), Flag.Read];
    this.#check(node, opened, 'open');
    const file = new OpenFile(opened as Handle, node.entry, latest().stats());
    yield* file.closeAfter(file.sync());
  }

  *move(first: Node[]): Task<void> {
    for (let moves = first, round = 1; moves.length > 0; round++) {
      for (const node of moves) if (node.taken && node.type === 'file') yield* this.#sync(node);
      this.route.demandWrite();
      const overtaken: Node[] = [];
      yield* each(moves, {
        request: (node) => {
          const path = toNative(node.path);
          const flags = node.taken ? 0 : Flag.Exclusive;
          return [Op.rename, this.stage, path, flags, 0, 0, this.top.handle, path];
        },
        result: (node, result) => {
          const isTaken = isFailure(result) && errorName(result) === 'EEXIST';
          if (isTaken && round < MOST_TRIES) overtaken.push(node);
          else this.#check(node, result, 'rename');
        },
      });
      // Another extraction may have made the same directories meanwhile.
      moves = yield* this.survey(overtaken);
    }
  }
}
