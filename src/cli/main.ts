#!/usr/bin/env node
// The rootguard program. Each command's code loads only when it is asked for.
import { hasCode } from '../errors.js';
import { load } from '../native/addon.js';
import { nearest } from '../options.js';
import { type Call, parse } from './arguments.js';
import { EXITS, report, usageError } from './exit.js';
import { helpFor, overview } from './help.js';
import { note, print } from './terminal.js';
import { type CommandName, USAGES } from './usage.js';

const COMMANDS: Record<CommandName, (call: Call) => Promise<number>> = {
  run: async (call) => (await import('./run.js')).run(call),
  resume: async (call) => (await import('./run.js')).resume(call),
  ls: async (call) => (await import('./runs.js')).ls(call),
  rm: async (call) => (await import('./runs.js')).rm(call),
  reap: async (call) => (await import('./runs.js')).reap(call),
  show: async (call) => (await import('./show.js')).show(call),
  get: async (call) => (await import('./get.js')).get(call),
  apply: async (call) => (await import('./apply.js')).apply(call),
  doctor: async (call) => (await import('./doctor.js')).doctor(call),
};

const MEANT = new Map(
  Object.entries({
    list: 'ls',
    ps: 'ls',
    status: 'show',
    diff: 'show',
    cat: 'get',
    clean: 'reap',
    prune: 'reap',
    gc: 'reap',
    remove: 'rm',
    delete: 'rm',
    exec: 'run',
  }),
);

const isCommand = (name: string): name is CommandName => Object.hasOwn(USAGES, name);

async function main([name, ...rest]: string[]): Promise<number> {
  if (name === undefined) {
    note(...overview());
    return EXITS.usage.code;
  }
  if (name === 'mcp') return (await import('../mcp/index.js')).runMcp(rest);
  if (name === 'help' && rest[0]) return main([rest[0], '--help']);
  if (['help', '--help', '-h'].includes(name)) print(overview());
  else if (['--version', '-v', '-V'].includes(name))
    print([load<{ version: string }>('rootguard/package.json').version]);
  else if (isCommand(name)) {
    const call = parse(name, rest);
    // A reader such as head may leave early. A run has its own ending, and goes on without one.
    process.stdout.on('error', (error) => {
      if (!hasCode(error, 'EPIPE', 'EIO')) throw error;
      if (!('command' in USAGES[name])) process.exit(EXITS.ok.code);
    });
    process.stderr.on('error', () => {});
    if (!call.has('help')) return COMMANDS[name](call);
    print(helpFor(name));
  } else {
    const guess = MEANT.get(name) ?? nearest(name, [...Object.keys(USAGES), 'mcp']);
    const message = name.startsWith('-')
      ? `Options go after the command's name, as in: rootguard ls ${name}`
      : `There is no command "${name}". Did you mean "${/\.(?:ya?ml|json)$/.test(name) ? `run ${name}` : guess}"?`;
    throw usageError(message, 'More: rootguard --help');
  }
  return EXITS.ok.code;
}

const argv = process.argv.slice(2);
const own = argv.includes('--') ? argv.slice(0, argv.indexOf('--')) : argv;
process.exitCode = await main(argv).catch((error) => report(error, own.includes('--json')));
