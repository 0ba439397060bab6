// A tool-calling agent on a workspace, with the `ai` package: node examples/agent-loop.js
// The model here follows a script, so this needs no key. Any model of that package can replace it.
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { generateText, stepCountIs } from 'ai';
import { MockLanguageModelV3 } from 'ai/test';
import { openWorkspaces } from 'rootguard';
import { createTools } from 'rootguard/tools';

const ORDERS = 'id,amount\nA1,120\nA2,80\nA3,45\n';
const TASK = 'Add up the amounts in inputs/orders.csv. Put {"total": N} in outputs/report.json.';
const MOST_ROUNDS = 3;

async function verify([report]) {
  const { total } = JSON.parse(await report.read());
  if (typeof total !== 'number') throw new Error('"total" must be a number');
}

/** Lets the model work until its output is accepted. It hears of each refusal, and goes on. */
async function work(model, ws) {
  const tools = Object.fromEntries(createTools(ws).map((tool) => [tool.name, tool]));
  const messages = [{ role: 'user', content: TASK }];
  for (let round = 1; ; round++) {
    const { response } = await generateText({
      model,
      tools,
      messages,
      stopWhen: stepCountIs(20),
      abortSignal: ws.signal,
      onStepFinish({ content }) {
        for (const { type, toolName, output, error } of content) {
          if (type === 'tool-result') console.log(`${toolName}: ${JSON.stringify(output)}`);
          if (type === 'tool-error') console.log(`${toolName} failed: ${error.message ?? error}`);
        }
      },
    });
    try {
      return await ws.deliver({ verify });
    } catch (error) {
      const canBeFixed = ['contract_violation', 'verification_failed'].includes(error.code);
      if (!canBeFixed || round === MOST_ROUNDS) throw error;
      console.log(`not delivered: ${error.code}`);
      messages.push(...response.messages, { role: 'user', content: error.message });
    }
  }
}

/** Each step is a tool's name and input, or a last word. */
function scriptedModel(steps) {
  return new MockLanguageModelV3({
    async doGenerate() {
      const toolCallId = `call-${steps.length}`;
      const [toolName, input] = steps.shift();
      const part = input
        ? { type: 'tool-call', toolCallId, toolName, input: JSON.stringify(input) }
        : { type: 'text', text: toolName };
      const finishReason = { unified: input ? 'tool-calls' : 'stop' };
      const usage = { inputTokens: {}, outputTokens: {} };
      return { content: [part], finishReason, usage, warnings: [] };
    },
  });
}

const model = scriptedModel([
  ['read_text_file', { path: 'inputs/orders.csv' }],
  ['write_file', { path: 'inputs/orders.csv', content: 'id,amount\n' }],
  ['run_command', { command: "awk -F, '{ sum += $2 } END { print sum }' inputs/orders.csv" }],
  ['write_file', { path: 'outputs/report.json', content: '{"total": "245"}' }],
  ['The report is written.'],
  ['edit_file', { path: 'outputs/report.json', edits: [{ oldText: '"245"', newText: '245' }] }],
  ['The total is a number now.'],
]);

const dir = await mkdtemp(join(tmpdir(), 'agent-loop-'));
try {
  const workspaces = openWorkspaces({ dir });
  const manifest = {
    inputs: { 'orders.csv': { data: ORDERS } },
    outputs: { 'report.json': { type: 'application/json' } },
    timeout: '10m',
  };
  const { artifacts } = await workspaces.run(manifest, (ws) => work(model, ws));
  console.log(`delivered: ${await workspaces.read(artifacts[0].ref)}`);
} finally {
  await rm(dir, { recursive: true, force: true });
}
