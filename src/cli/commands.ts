// The list of commands. Each one's usage and code are in its own file, which loads on demand.
import type { Command, Commands } from './usage.js';

interface Entry {
  summary: string;
  load(): Promise<{ commands: Commands }>;
}

export const COMMANDS = {
  wrap: {
    summary: 'Run a command in a copy of a project, and review its changes',
    load: () => import('./wrap.js'),
  },
  exec: { summary: 'Run a command confined to a directory', load: () => import('./exec.js') },
  run: {
    summary: 'Pin the inputs, run a command confined, verify and deliver',
    load: () => import('./run.js'),
  },
  resume: {
    summary: 'Go on with a run that stopped, and deliver it',
    load: () => import('./run.js'),
  },
  ls: { summary: 'List the runs', load: () => import('./runs.js') },
  show: {
    summary: 'Describe a run, with the diff of its editable inputs',
    load: () => import('./show.js'),
  },
  diff: { summary: "Print a run's unapplied changes", load: () => import('./diff.js') },
  get: { summary: 'Print or save what a run delivered', load: () => import('./get.js') },
  apply: {
    summary: "Write a run's changes to its editable inputs back to their sources",
    load: () => import('./apply.js'),
  },
  merge: {
    summary: "Take a source's new state into a run, and keep the run's changes",
    load: () => import('./apply.js'),
  },
  commit: {
    summary: "Put a run's changes on a new branch of its source",
    load: () => import('./apply.js'),
  },
  checkpoints: { summary: "List a run's checkpoints", load: () => import('./history.js') },
  undo: { summary: 'Take a run back to a checkpoint', load: () => import('./history.js') },
  fork: {
    summary: 'Copy a run, as it is or from a checkpoint',
    load: () => import('./history.js'),
  },
  log: { summary: 'Show what happened in a run', load: () => import('./log.js') },
  rm: { summary: 'Remove a run and all that is stored of it', load: () => import('./runs.js') },
  reap: {
    summary: 'Remove old directories and expired deliveries',
    load: () => import('./runs.js'),
  },
  mcp: {
    summary: 'Serve directories to an MCP client, under rules',
    load: () => import('./mcp.js'),
  },
  doctor: {
    summary: 'Check this machine, and say what to install',
    load: () => import('./doctor.js'),
  },
} satisfies Record<string, Entry>;

export type CommandName = keyof typeof COMMANDS;

export const isCommand = (name: string): name is CommandName => Object.hasOwn(COMMANDS, name);

export async function loadCommand(name: CommandName): Promise<Command> {
  return (await COMMANDS[name].load()).commands[name] as Command;
}
