// The command line of `rootguard mcp`.
import { parseArgs } from 'node:util';
import { RootguardError } from '../errors.js';
import { compileRules, type RootOptions } from '../guard/rules.js';
import { nearest, readOptions } from '../options.js';
import { protectingGit, SESSION_OPTIONS, type SessionOptions } from '../tools/session.js';

export const HELP = `Usage: rootguard mcp [DIR…] [options]

Serves file tools to an MCP client over stdio, in place of
@modelcontextprotocol/server-filesystem. Relative paths in calls start at the
first DIR. With no DIR, it serves the roots that the client announces.

Options:
  --read-only         Change nothing.
  --deny GLOB         Hide what matches, at any depth. "/name" means at the top.
  --protect GLOB      Keep what matches read-only, at any depth.
  --writable GLOB     Change only what matches, from the top of each DIR.
  --allow-git-writes  Let .git be changed. It is read-only by default.
  --max-output BYTES  Cut results after this much text. Default: 100000.
  --no-fsync          Answer a write before it has reached the disk.
  --strict-schemas    Describe arguments as OpenAI's strict mode wants them.
  -h, --help          Show this help.

Repeat an option to give several globs, and quote them in a shell:
  rootguard mcp ~/project --deny .env --deny '*.pem'
`;

const OPTIONS = {
  'read-only': { type: 'boolean' },
  deny: { type: 'string', multiple: true },
  protect: { type: 'string', multiple: true },
  writable: { type: 'string', multiple: true },
  'allow-git-writes': { type: 'boolean', default: false },
  'max-output': { type: 'string' },
  'no-fsync': { type: 'boolean' },
  'strict-schemas': { type: 'boolean' },
  help: { type: 'boolean', short: 'h', default: false },
} as const;

export interface Settings extends SessionOptions {
  help: boolean;
  directories: string[];
  rules: RootOptions;
}

function misuse(message: string): RootguardError {
  return new RootguardError('invalid_option', message);
}

export function parseSettings(args: string[]): Settings {
  const how = { args, options: OPTIONS, allowPositionals: true } as const;
  for (const token of parseArgs({ ...how, strict: false, tokens: true }).tokens) {
    if (token.kind !== 'option' || Object.hasOwn(OPTIONS, token.name)) continue;
    const meant = nearest(token.name, Object.keys(OPTIONS));
    throw misuse(`There is no option ${token.rawName}. Did you mean --${meant}?`);
  }
  const { values, positionals } = parseArgs(how);
  if (values['read-only'] && values.writable)
    throw misuse('Give --read-only or --writable, not both.');
  // An unset variable in a client's configuration must not come to mean the launch directory.
  if (positionals.includes('')) throw misuse('A directory is given as an empty string.');
  const given = {
    deny: values.deny,
    readOnly: values.protect,
    writable: values['read-only'] ? [] : values.writable,
  };
  const rules = values['allow-git-writes'] ? given : protectingGit(given);
  // With no directory yet, a bad rule would otherwise wait for the client's roots.
  compileRules(rules, 'rootguard mcp', '');
  const size = values['max-output'];
  const session = {
    maxOutput: size === undefined ? undefined : Number(size),
    durable: !values['no-fsync'],
    strict: values['strict-schemas'],
  };
  readOptions(session, SESSION_OPTIONS, 'rootguard mcp');
  return { help: values.help, directories: positionals, rules, ...session };
}
