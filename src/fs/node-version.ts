/** Node's major version, for the few places where `node:fs` itself has changed its behaviour. */
export const NODE = Number.parseInt(process.versions.node, 10);
