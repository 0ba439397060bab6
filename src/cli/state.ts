// Where the command line keeps its runs.
import { homedir } from 'node:os';
import { isAbsolute, join, resolve } from 'node:path';
import { openWorkspaces, type Workspaces } from '../workspace/index.js';
import type { Call } from './arguments.js';
import { quoted } from './terminal.js';

function stateHome(): string {
  const { XDG_STATE_HOME, LOCALAPPDATA } = process.env;
  if (XDG_STATE_HOME && isAbsolute(XDG_STATE_HOME)) return XDG_STATE_HOME;
  if (process.platform === 'win32' && LOCALAPPDATA) return LOCALAPPDATA;
  return join(homedir(), '.local', 'state');
}

export function directoryOf(call: Call): string {
  return resolve(call.one('dir') ?? (process.env.ROOTGUARD_DIR || join(stateHome(), 'rootguard')));
}

export function workspacesOf(call: Call): Workspaces {
  return openWorkspaces({ dir: directoryOf(call) });
}

/** A command line to suggest, with the --dir of `call`. `tail` is appended without quotes. */
export function suggestion(call: Call, words: string[], tail?: string): string {
  const dir = call.has('dir') ? ['--dir', directoryOf(call)] : [];
  return ['rootguard', ...[...words, ...dir].map(quoted), tail ?? []].flat().join(' ');
}
