import { RootguardError } from '../errors.js';
import { Flag, Op, type Request, type Result, Stop } from './table.js';

const { createRequire } = process.getBuiltinModule('node:module');
const { fileURLToPath } = process.getBuiltinModule('node:url');

type BatchArguments = [requests: readonly Request[], inOrder: boolean, records?: Uint8Array];

export interface Addon {
  run(...request: Request): Result;
  /** Gives the result if it could be had without waiting; otherwise calls `done` with it. */
  start(done: (result: Result) => void, ...request: Request): Result | undefined;
  runBatch(...batch: BatchArguments): Result[];
  startBatch(done: (results: Result[]) => void, ...batch: BatchArguments): void;
  /** The stat record of the latest single call. */
  record: ArrayBuffer;
  table: string;
}

/** Loads a dependency at the moment it is first needed. for-tracers.cjs must name it too. */
export function load<T>(name: string): T {
  return createRequire(import.meta.url)(name);
}

/** Set by `loadAddon`, which every root calls before anything else can run. */
export let addon: Addon;

export function loadAddon(): void {
  if (addon) return;
  try {
    // Asking Node to resolve the package takes longer than opening a root.
    const home = fileURLToPath(
      import.meta.url.replace(/\/(?:dist|dist\/cjs|src\/native)\/[^/]+$/, ''),
    );
    const loaded = load<(directory: string) => Addon>('node-gyp-build')(home);
    if (loaded.table !== `${[Op, Flag, Stop].flatMap(Object.keys).join(' ')} `) {
      throw new Error('the binary was built from another version of rootguard');
    }
    addon = loaded;
  } catch (cause) {
    const platform = `${process.platform}-${process.arch}`;
    const reason = (cause as Error).message.trim();
    throw new RootguardError(
      'addon_unavailable',
      `rootguard's native addon (rootguard.node) could not be loaded on ${platform}, and nothing runs without it: ${reason}\n` +
        'If this program is bundled, keep "rootguard" external. Otherwise build it from source: npm run build:native --prefix node_modules/rootguard',
      { platform, reason, cause },
    );
  }
}
