// Turns what was typed into a call, or into a message about the mistake.
import { nearest } from '../options.js';
import { usageError } from './exit.js';
import { quoted } from './terminal.js';
import { synopsis, type Usage } from './usage.js';

const { parseArgs } = process.getBuiltinModule('node:util');

export interface Call {
  args: string[];
  /** The words after `--`. */
  command: string[];
  has(option: string): boolean;
  one(option: string): string | undefined;
  all(option: string): string[];
}

const isPath = (word = ''): boolean => /^[.~]|\//.test(word);

export function parse(name: string, usage: Usage, argv: string[]): Call {
  const mistake = (message: string): Error =>
    usageError(message, `Usage: ${synopsis(name, usage)}`, `More: rootguard ${name} --help`);
  const options = Object.entries(usage.options).map(([long, { value, short }]) => [
    long,
    { type: value ? 'string' : 'boolean', ...(short && { short }) },
  ]);
  const { tokens } = parseArgs({
    args: argv,
    options: Object.fromEntries(options),
    strict: false,
    tokens: true,
  });

  const values = new Map<string, string[]>();
  const args: string[] = [];
  let command: string[] = [];
  for (const token of tokens) {
    if (token.kind === 'option-terminator') {
      if (!usage.command) continue;
      command = argv.slice(token.index + 1);
      break;
    }
    if (token.kind === 'positional') {
      if (args.push(token.value) <= usage.takes.length || usage.takes.at(-1)?.includes('...'))
        continue;
      // In "wrap npm test", the command's first word has been taken for the optional directory.
      const isOptional = usage.takes.at(-1)?.startsWith('[');
      const first = isOptional && !isPath(args.at(-2)) ? token.index - 1 : token.index;
      const rest = argv.slice(first).map(quoted).join(' ');
      const isCommand = usage.command && !argv.includes('--');
      throw mistake(
        isCommand
          ? `Put "--" before the command: -- ${rest}`
          : `${quoted(token.value)} is one argument too many. A value with spaces needs quotes.`,
      );
    }
    const { rawName, value, inlineValue } = token;
    const option = Object.hasOwn(usage.options, token.name) ? usage.options[token.name] : undefined;
    if (!option) {
      const guess = nearest(token.name, Object.keys(usage.options));
      throw mistake(`${name} has no option ${rawName}. Did you mean --${guess}?`);
    }
    if (!option.value && value !== undefined) throw mistake(`${rawName} takes no value.`);
    if (option.value && (!value || (!inlineValue && /^-./.test(value))))
      throw mistake(`${rawName} needs a value: ${rawName} ${option.value}`);
    const earlier = values.get(token.name) ?? [];
    if (option.value && !option.multiple && earlier.length > 0)
      throw mistake(`${rawName} can be given only once.`);
    values.set(token.name, [...earlier, value ?? '']);
  }

  if (!values.has('help')) {
    const missing = usage.takes[args.length];
    if (missing && !missing.startsWith('[')) throw mistake(`${missing} is missing.`);
    if (usage.command?.startsWith('--') && command.length === 0)
      throw mistake('The command to run is missing. It goes after "--".');
  }
  return {
    args,
    command,
    has: (option) => values.has(option),
    one: (option) => values.get(option)?.[0],
    all: (option) => values.get(option) ?? [],
  };
}
