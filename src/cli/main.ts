#!/usr/bin/env node
// The rootguard program.
import { hasCode } from '../errors.js';
import { load } from '../native/addon.js';
import { nearest } from '../options.js';
import { parse } from './arguments.js';
import { COMMANDS, isCommand, loadCommand } from './commands.js';
import { EXITS, report, usageError } from './exit.js';
import { helpFor, overview } from './help.js';
import { note, print } from './terminal.js';

/** What other programs call our commands, for the suggestion after an unknown name. */
const SYNONYMS = new Map(
  Object.entries({
    list: 'ls',
    ps: 'ls',
    status: 'show',
    cat: 'get',
    clean: 'reap',
    prune: 'reap',
    gc: 'reap',
    remove: 'rm',
    delete: 'rm',
  }),
);

async function main([name, ...rest]: string[]): Promise<number> {
  if (name === undefined) {
    note(...overview());
    return EXITS.usage.code;
  }
  if (name === 'help' && rest[0]) return main([rest[0], '--help']);
  if (['help', '--help', '-h'].includes(name)) print(overview());
  else if (['--version', '-v', '-V'].includes(name))
    print([load<{ version: string }>('rootguard/package.json').version]);
  else if (isCommand(name)) {
    const command = await loadCommand(name);
    const call = parse(name, command, rest);
    // A reader such as head may close the pipe early. That ends a listing, but not a run.
    process.stdout.on('error', (error) => {
      if (!hasCode(error, 'EPIPE', 'EIO')) throw error;
      if (!command.command) process.exit(EXITS.ok.code);
    });
    process.stderr.on('error', () => {});
    if (!call.has('help')) return (await command.run(call)) ?? EXITS.ok.code;
    print(helpFor(name, command));
  } else {
    const guess = SYNONYMS.get(name) ?? nearest(name, Object.keys(COMMANDS));
    const message = name.startsWith('-')
      ? `Options go after the command's name, as in: rootguard ls ${name}`
      : `There is no command "${name}". Did you mean "${/\.(?:ya?ml|json)$/.test(name) ? `run ${name}` : guess}"?`;
    throw usageError(message, 'More: rootguard --help');
  }
  return EXITS.ok.code;
}

const argv = process.argv.slice(2);
const ownArguments = argv.includes('--') ? argv.slice(0, argv.indexOf('--')) : argv;
process.exitCode = await main(argv).catch((error) =>
  report(error, ownArguments.includes('--json')),
);
