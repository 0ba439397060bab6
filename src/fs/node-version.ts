/** Node's major version, for the few places where `node:fs` itself has changed its behaviour. */
export const NODE = Number.parseInt(process.versions.node, 10);

/** Whether this Node has a change that came within its lines: by major version, the first minor. */
export function hasChangeFrom(firstMinors: Record<number, number>): boolean {
  const first = firstMinors[NODE];
  if (first !== undefined) return Number(process.versions.node.split('.')[1]) >= first;
  return Object.keys(firstMinors).every((major) => NODE > Number(major));
}

const warned = new Set<string>();

/** Gives one of Node's own warnings, once. With a code, it is a deprecation. */
export function warnOnce(message: string, code?: string): void {
  if (warned.has(message)) return;
  warned.add(message);
  process.emitWarning(message, code ? { type: 'DeprecationWarning', code } : {});
}
