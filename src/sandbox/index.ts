// rootguard/sandbox: confined commands on any root.
import { RootguardError } from '../errors.js';
import { guardOf, type Root } from '../root.js';
import { backendForSharedTree } from './backends.js';
import { markWritable } from './grants.js';
import { Limiter } from './limits/index.js';
import { checkSandboxOptions, type SandboxOptions } from './options.js';
import { Sandbox } from './sandbox.js';

export type * from './types.js';

/** Opens a sandbox whose commands work in the root's directory, in place and under its rules. */
export async function openSandbox(root: Root, options?: SandboxOptions): Promise<Sandbox> {
  const guard = guardOf(root);
  if (!guard || guard.path === '/') {
    const message = 'openSandbox takes a root from openRoot, on any directory but "/".';
    throw new RootguardError('invalid_option', message);
  }
  if (guard.closed) throw new RootguardError('invalid_state', 'The root is closed.');
  const checked = checkSandboxOptions(options, 'openSandbox');
  const backend = backendForSharedTree();
  const { path, scope, hardLinks } = guard;
  markWritable(path);
  return new Sandbox(
    {
      backend,
      guard,
      hidden: [],
      hardLinks,
      writable: [path],
      limiter: new Limiter(undefined, [path]),
      mounts: () => [{ path, access: 'write', isDirectory: true, scope }],
    },
    checked,
  );
}
