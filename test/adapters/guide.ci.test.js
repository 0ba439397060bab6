// Runs the examples of docs/frameworks.md, which test/docs.test.js has no frameworks for.
import fs from 'node:fs';
import { join } from 'node:path';
import { AIMessage } from '@langchain/core/messages';
import { fakeModel } from '@langchain/core/testing';
import { setTracingDisabled } from '@openai/agents';
import { assistantMessage, functionCall, ScriptedModel } from '@openai/agents-core/testing';
import { expect, test } from 'vitest';
import { scratch } from '../support/scratch.js';
import { scriptedModel } from './scripted-model.js';
import { startTask } from './task.js';

setTracingDisabled(true);

const command = 'touch work/ran';
const MODELS = {
  'OpenAI Agents SDK': new ScriptedModel([
    [functionCall('exec_command', { cmd: command }, { callId: '1' })],
    [assistantMessage('Done.')],
  ]),
  Mastra: scriptedModel([['mastra_workspace_execute_command', { command }]]),
  'Deep Agents': fakeModel()
    .respondWithTools([{ name: 'execute', args: { command } }])
    .respond(new AIMessage('Done.')),
};

const sections = fs.readFileSync('docs/frameworks.md', 'utf8').split(/^## /m);
const examples = sections.flatMap((text) => {
  const [, imports, body] = /```ts\n(.*?)\n\n(.*?)```/s.exec(text) ?? [];
  return body ? [[text.split('\n', 1)[0], imports, body]] : [];
});

test.each(examples)('the example for %s runs a command', async (title, imports, body) => {
  const { ws, fs: files } = await startTask();
  // Beneath the project, where the frameworks resolve.
  const path = join(scratch(process.cwd()), 'example.js');
  fs.writeFileSync(
    path,
    `${imports}\nexport default async ({ ws, model, task, command }) => {\n${body}};`,
  );
  await (await import(path)).default({ ws, model: MODELS[title], task: 'Work.', command });
  expect(files.existsSync('work/ran')).toBe(true);
});
