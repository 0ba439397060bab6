import { EXITS } from './exit.js';
import { table } from './terminal.js';
import { type CommandName, synopsis, USAGES, type Usage } from './usage.js';

export function overview(): string[] {
  const commands = Object.entries(USAGES).map(([name, { summary }]) => [name, summary]);
  const mcp = ['mcp', 'Serve directories to an MCP client, under rules'];
  const exits = Object.values(EXITS).map(({ code, meaning }) => [`${code}`, meaning]);
  return [
    'Runs a command in a workspace that it cannot leave, and keeps what it delivers.',
    '',
    `Usage: ${synopsis('run')}`,
    '',
    'Commands:',
    ...table([...commands, mcp], '  '),
    '',
    'Exit codes:',
    ...table(exits, '  '),
    '',
    'Start with: rootguard run --help',
  ];
}

export function helpFor(name: CommandName): string[] {
  const { summary, details, options }: Usage = USAGES[name];
  const rows = Object.entries(options).map(([long, { short, value, multiple, help }]) => [
    `${short ? `-${short},` : '   '} --${long}${value ? ` ${value}` : ''}`,
    multiple ? `${help} (repeatable)` : help,
  ]);
  return [
    `Usage: ${synopsis(name)}`,
    '',
    `${summary}.`,
    ...(details ? ['', ...details] : []),
    '',
    'Options:',
    ...table(rows, '  '),
  ];
}
