// The Claude Agent SDK with its whole process confined: its file tools, its shell and its network.
//   npm install @anthropic-ai/claude-agent-sdk
//   ANTHROPIC_API_KEY=... node examples/claude-agent-sdk.js orders.csv
import { dirname } from 'node:path';
import { query } from '@anthropic-ai/claude-agent-sdk';
import { openWorkspaces } from 'rootguard';

const { ANTHROPIC_API_KEY, ANTHROPIC_BASE_URL = 'https://api.anthropic.com' } = process.env;
const [orders] = process.argv.slice(2);
if (!orders || !ANTHROPIC_API_KEY) throw new Error('Name a CSV file, and set ANTHROPIC_API_KEY.');

async function work(ws) {
  const conversation = query({
    prompt: 'Add up the amounts in inputs/orders.csv. Put the number in outputs/total.txt.',
    options: {
      cwd: ws.path,
      // The sandbox decides what the tools can reach, so nothing needs to be asked.
      allowedTools: ['Read', 'Write', 'Edit', 'Glob', 'Grep', 'Bash'],
      settingSources: [],
      // Commands can read the key, so give one that is good for this job alone.
      env: { ANTHROPIC_API_KEY, ANTHROPIC_BASE_URL, CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: '1' },
      spawnClaudeCodeProcess: ({ command, args, env, signal }) =>
        ws.spawn(command, args, {
          env,
          signal,
          read: [dirname(command)],
          network: [new URL(ANTHROPIC_BASE_URL).host],
          stdio: ['pipe', 'pipe', 'inherit'],
        }),
    },
  });
  for await (const message of conversation)
    if (message.type === 'result') console.log(message.result ?? message.subtype);
  return ws.deliver();
}

const workspaces = openWorkspaces({ dir: 'agent' });
const manifest = {
  inputs: { 'orders.csv': { from: orders } },
  outputs: { 'total.txt': {} },
  timeout: '10m',
};
const { artifacts } = await workspaces.run(manifest, work);
console.log(`delivered: ${await workspaces.read(artifacts[0].ref)}`);
