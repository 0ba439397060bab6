import { RootguardError } from '../errors.js';
import type { Guard } from '../guard/guard.js';
import { Route } from '../guard/route.js';
import { ANYTHING, BOOLEAN, invalidOption, readOptions, STRING } from '../options.js';
import { guardOf, Root } from '../root.js';
import type { Workspace } from '../workspace/workspace.js';
import { FILE_TOOLS } from './catalogue.js';
import { type CommandOptions, commandTools } from './command.js';
import { Directories } from './directories.js';
import { protectingGit, SESSION_OPTIONS, type SessionOptions, startSession } from './session.js';
import type { Tool } from './tool.js';

export type { CommandOptions } from './command.js';
export type { InputSchema, Media, Tool, ToolAnnotations } from './tool.js';

/** Options of `createTools`. */
export interface ToolOptions extends SessionOptions {
  /** Lets the file tools change `.git`. Default: `false`, or what a workspace's manifest says. */
  allowGitWrites?: boolean | undefined;
  /** The directory in the root at which the model's paths start, such as `work/repo`. */
  cwd?: string | undefined;
  /** For a workspace: how the command tools run commands, or `false` to leave them out. */
  command?: CommandOptions | false | undefined;
}

const OPTIONS = { cwd: STRING, allowGitWrites: BOOLEAN, ...SESSION_OPTIONS, command: ANYTHING };

// One for each root, however many conversations it serves, since each holds a descriptor.
const narrowed = new WeakMap<Root, Guard>();

function withGitProtected(root: Root): Guard {
  const whole = guardOf(root);
  const guard = narrowed.get(root) ?? whole.sync(whole.sub('.', protectingGit()));
  narrowed.set(root, guard);
  return guard;
}

function realDirectory(guard: Guard, path: string): string {
  const directory = guard.sync(guard.enter(new Route(guard, 'read', 'chdir', path)));
  directory.close();
  return directory.path;
}

/** The tools for one conversation with a model. A workspace's include the command tools. */
export function createTools(place: Root | Workspace, options: ToolOptions = {}): Tool[] {
  const workspace = !(place instanceof Root) && place?.manifest ? place : undefined;
  const root = workspace?.root ?? place;
  if (!(root instanceof Root)) {
    const message = 'createTools takes a root or a workspace, as in createTools(openRoot(path)).';
    throw new RootguardError('invalid_option', message);
  }
  readOptions(options, OPTIONS, 'createTools');
  const { allowGitWrites = workspace?.manifest.allowGitWrites ?? false, command } = options;
  if (command && !workspace)
    throw invalidOption('command', 'left out for a root: only a workspace can confine commands');

  const makers = [...FILE_TOOLS];
  if (workspace && command !== false) makers.push(...commandTools(workspace, command));
  const isProtected = workspace && !workspace.manifest.allowGitWrites;
  const guard = allowGitWrites || isProtected ? guardOf(root) : withGitProtected(root);
  const cwd = options.cwd === undefined ? undefined : realDirectory(guard, options.cwd);
  const session = startSession(new Directories([guard], cwd), options);
  return makers.map((make) => make(session));
}
