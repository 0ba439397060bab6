// rootguard mcp.
import { compileRules } from '../guard/rules.js';
import { openAll } from '../mcp/allowed.js';
import { Directories } from '../tools/directories.js';
import { SESSION_OPTIONS, startSession } from '../tools/session.js';
import type { Call } from './arguments.js';
import { Failure, usageError } from './exit.js';
import { RULES, rulesOf } from './rules.js';
import { type Commands, HELP } from './usage.js';

async function mcp(call: Call): Promise<void> {
  const rules = rulesOf(call);
  // With no directory yet, a bad rule would otherwise wait for the client's roots.
  compileRules(rules, 'rootguard mcp', '');
  const maxOutput = call.has('max-output') ? Number(call.one('max-output')) : undefined;
  const { accepts, wanted } = SESSION_OPTIONS.maxOutput;
  if (maxOutput !== undefined && !accepts(maxOutput))
    throw usageError(`--max-output must be ${wanted}.`);
  const guards = openAll(call.args, rules);
  if (call.args.length > 0 && guards.length === 0)
    throw new Failure('no_directory', 'none of the directories can be opened.');
  const how = { maxOutput, durable: !call.has('no-fsync'), strict: call.has('strict-schemas') };
  // Loaded last, so that help and mistakes are answered at once.
  const { serve } = await import('../mcp/stdio.js');
  await serve(startSession(new Directories(guards), how), rules);
}

export const commands: Commands = {
  mcp: {
    takes: ['[DIR...]'],
    details: [
      'Speaks over stdio, in place of @modelcontextprotocol/server-filesystem. Relative paths in',
      'calls start at the first DIR. With no DIR, it serves the roots that the client announces.',
      '',
      "  rootguard mcp ~/project --deny .env --deny '*.pem'",
    ],
    options: {
      ...RULES,
      'max-output': { value: 'BYTES', help: 'Cut results after this much text (default: 100000)' },
      'no-fsync': { help: 'Answer a write before it has reached the disk' },
      'strict-schemas': { help: "Describe arguments as OpenAI's strict mode wants them" },
      ...HELP,
    },
    run: mcp,
  },
};
