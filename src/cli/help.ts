import { COMMANDS, type CommandName } from './commands.js';
import { EXITS } from './exit.js';
import { table } from './terminal.js';
import { synopsis, type Usage } from './usage.js';

export function overview(): string[] {
  const commands = Object.entries(COMMANDS).map(([name, { summary }]) => [name, summary]);
  const exits = Object.values(EXITS).map(({ code, meaning }) => [`${code}`, meaning]);
  return [
    'Runs a command in a workspace that it cannot leave, and keeps what it delivers.',
    '',
    'Usage: rootguard COMMAND [OPTIONS]',
    '',
    'Commands:',
    ...table(commands, '  '),
    '',
    'Exit codes:',
    ...table(exits, '  '),
    '',
    'Start with: rootguard wrap --help',
  ];
}

export function helpFor(name: CommandName, usage: Usage): string[] {
  const { details, options } = usage;
  const rows = Object.entries(options).map(([long, { short, value, multiple, help }]) => [
    `${short ? `-${short},` : '   '} --${long}${value ? ` ${value}` : ''}`,
    multiple ? `${help} (repeatable)` : help,
  ]);
  return [
    `Usage: ${synopsis(name, usage)}`,
    '',
    `${COMMANDS[name].summary}.`,
    ...(details ? ['', ...details] : []),
    '',
    'Options:',
    ...table(rows, '  '),
  ];
}
