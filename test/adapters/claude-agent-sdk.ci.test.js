import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { dirname, join, resolve } from 'node:path';
import { json } from 'node:stream/consumers';
import { promisify } from 'node:util';
import { expect, onTestFinished, test } from 'vitest';
import { plant, scratch } from '../support/scratch.js';
import { ORDERS } from './task.js';

const resultsIn = ({ messages }) =>
  messages.flatMap(({ content }) => content).filter(({ type }) => type === 'tool_result');

/** The events of one streamed answer of the Messages API: a tool call, or else a last word. */
function eventsOf(call, id) {
  const usage = { input_tokens: 1, output_tokens: 1 };
  const message = {
    id: `msg_${id}`,
    type: 'message',
    role: 'assistant',
    model: 'scripted',
    content: [],
    usage,
  };
  const [content_block, delta] = call
    ? [
        { type: 'tool_use', id: `toolu_${id}`, name: call[0], input: {} },
        { type: 'input_json_delta', partial_json: JSON.stringify(call[1]) },
      ]
    : [
        { type: 'text', text: '' },
        { type: 'text_delta', text: 'Done.' },
      ];
  return [
    { type: 'message_start', message },
    { type: 'content_block_start', index: 0, content_block },
    { type: 'content_block_delta', index: 0, delta },
    { type: 'content_block_stop', index: 0 },
    { type: 'message_delta', delta: { stop_reason: call ? 'tool_use' : 'end_turn' }, usage },
    { type: 'message_stop' },
  ];
}

async function serveModel(calls) {
  const model = { results: [] };
  const server = createServer(async (request, response) => {
    if (!/^\/v1\/messages(\?|$)/.test(request.url)) return response.writeHead(404).end();
    const body = await json(request);
    const results = resultsIn(body);
    if (results.length > model.results.length) model.results = results;
    response.writeHead(200, { 'content-type': 'text/event-stream' });
    for (const event of eventsOf(body.tools?.length && calls[results.length], results.length))
      response.write(`event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`);
    response.end();
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  return Object.assign(model, { url: `http://127.0.0.1:${server.address().port}` });
}

test('the example confines the whole agent, and delivers its work', async () => {
  const cwd = plant(scratch(), { 'orders.csv': ORDERS, 'outside.txt': 'SECRET', home: {} });
  const model = await serveModel([
    ['Read', { file_path: 'inputs/orders.csv' }],
    ['Write', { file_path: 'inputs/orders.csv', content: 'spoilt' }],
    ['Bash', { command: `cat ${cwd}/outside.txt` }],
    ['Write', { file_path: 'work/total.awk', content: '{ sum += $1 } END { print sum }' }],
    ['Edit', { file_path: 'work/total.awk', old_string: '1', new_string: '2' }],
    ['Bash', { command: 'awk -F, -f work/total.awk inputs/orders.csv > outputs/total.txt' }],
  ]);
  const env = {
    PATH: `${dirname(process.execPath)}:/usr/bin:/bin`,
    HOME: join(cwd, 'home'),
    ANTHROPIC_API_KEY: 'dummy',
    ANTHROPIC_BASE_URL: model.url,
  };
  const example = resolve('examples/claude-agent-sdk.js');
  const { stdout } = await promisify(execFile)(process.execPath, [example, 'orders.csv'], {
    cwd,
    env,
    timeout: 100_000,
  });

  expect(model.results.map(({ is_error = false }) => is_error)).toEqual([
    false,
    true,
    true,
    false,
    false,
    false,
  ]);
  const [read, write, outside] = model.results.map(({ content }) => JSON.stringify(content));
  expect(read).toContain('A1,120');
  expect(write).toMatch(/EROFS|EACCES/);
  expect(outside).toMatch(/No such file|Permission denied/);
  expect(stdout).toBe('Done.\ndelivered: 245\n\n');
}, 120_000);
