// The public types of confined commands.
export type { SandboxBackend, TerminalSize } from './backend.js';
export type { Command } from './child.js';
export type { ExecResult } from './exec.js';
export type { Exposed } from './expose.js';
export type { LimitName, Limits } from './limits/options.js';
export type {
  CommandOptions,
  ExecOptions,
  SandboxOptions,
  ScriptOptions,
  SpawnOptions,
} from './options.js';
export type { Network } from './proxy/hosts.js';
export type { Sandbox, SandboxEvent } from './sandbox.js';
