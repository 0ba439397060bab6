/** Node's major version, for the few places where `node:fs` itself has changed its behaviour. */
export const NODE = Number.parseInt(process.versions.node, 10);

const warned = new Set<string>();

/** Gives one of Node's own warnings, once. With a code, it is a deprecation. */
export function warnOnce(message: string, code?: string): void {
  if (warned.has(message)) return;
  warned.add(message);
  process.emitWarning(message, code ? { type: 'DeprecationWarning', code } : {});
}
