// The messages that native/launcher/ reads: lists of fields, each ended by NUL.
import { Scope } from '../../guard/scope.js';
import { fromBytes, toBytes } from '../../native/names.js';
import type { Job, Policy } from '../backend.js';
import { accessTo } from '../view.js';

type Field = string | number;

export function encode(fields: readonly Field[]): Buffer {
  return toBytes(`${fields.join('\0')}\0`);
}

export function decode(body: Buffer): string[] {
  return fromBytes(body).split('\0').slice(0, -1);
}

const counted = (items: readonly Field[]): Field[] => [items.length, ...items];

/** A glob for fnmatch that matches every ASCII name that a rule's glob does, and maybe more. */
function widened(glob: string): string {
  return /^[\w.*, #%&=~-]*$/.test(glob) ? glob : '*';
}

/** Answers the broker, which knows the states of a root's rules by number and has no matcher. */
export class ScopeTable {
  readonly #ids = new Map<Scope, number>([[Scope.free, 0]]);
  readonly #scopes = [Scope.free];
  #told = 1;

  idOf(scope: Scope): number {
    if (!this.#ids.has(scope)) this.#ids.set(scope, this.#scopes.push(scope) - 1);
    return this.#ids.get(scope) as number;
  }

  /** Describes the scopes that the broker does not know yet. */
  news(): Field[] {
    const records: Field[][] = [];
    for (; this.#told < this.#scopes.length; this.#told++) {
      const scope = this.#scopes[this.#told] as Scope;
      const globs = [...new Set(scope.awaited.map(widened))];
      records.push([this.#told, accessTo(scope), this.idOf(scope.unmatched), ...counted(globs)]);
    }
    return [records.length, ...records.flat()];
  }

  answer([question, id, about = '']: string[]): Buffer {
    const scope = this.#scopes[Number(id)] as Scope;
    if (question === 'child') return encode([this.idOf(scope.child(about)), ...this.news()]);
    const other = this.#scopes[Number(about)] as Scope;
    const differs = scope.ruleMissingFrom(other) ?? other.ruleMissingFrom(scope);
    return encode([differs ? 0 : 1, ...this.news()]);
  }
}

const NEWEST_ABI = 1000;

/** `policy.view` is arranged. */
export function encodePolicy(backend: string, policy: Policy, scopes: ScopeTable): Buffer {
  const { mounts, aliases } = policy.view;
  return encode([
    backend,
    policy.isSingle ? 'single' : 'shared',
    policy.network,
    policy.hardLinks,
    Math.max(Number.parseInt(process.env.ROOTGUARD_LANDLOCK_ABI ?? '', 10), 1) || NEWEST_ABI,
    policy.scratch,
    ...counted(policy.cgroups),
    mounts.length,
    ...mounts.flatMap(({ path, source = path, access, scope }) => [
      path,
      source,
      access,
      scope ? scopes.idOf(scope) : 0,
    ]),
    aliases.length,
    ...aliases.flatMap(({ path, real }) => [path, real]),
    ...scopes.news(),
  ]);
}

export function encodeJob(id: string, { cwd, terminal, descriptors, argv, env }: Job): Buffer {
  const slots = descriptors.map((fd) => (fd === undefined ? '-' : '+')).join('');
  const size = [terminal?.columns ?? 0, terminal?.rows ?? 0];
  return encode(['spawn', id, cwd, ...size, slots, ...counted(argv), ...counted(env)]);
}
