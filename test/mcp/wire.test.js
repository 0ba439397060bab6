// Lines of JSON with no client between.
import { spawn } from 'node:child_process';
import fs from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { pathToFileURL } from 'node:url';
import { expect, onTestFinished, test } from 'vitest';
import { lockHolder } from '../support/lock-holder.js';
import { isLinux } from '../support/platform.js';
import { plant, scratch } from '../support/scratch.js';
import { OURS } from './client.js';

const call = (id, params, more) => ({ id, method: 'tools/call', params, ...more });
const reading = { name: 'read_text_file', arguments: { path: 'x.txt' } };

const ENVELOPE = {
  'io.modelcontextprotocol/protocolVersion': '2026-07-28',
  'io.modelcontextprotocol/clientInfo': { name: 'test', version: '1' },
  'io.modelcontextprotocol/clientCapabilities': {},
};

function start(args) {
  const server = spawn(process.execPath, [...OURS, ...args], { stdio: ['pipe', 'pipe', 'ignore'] });
  onTestFinished(() => server.kill());
  const lines = createInterface(server.stdout)[Symbol.asyncIterator]();
  const lineOf = (message) => `${JSON.stringify({ jsonrpc: '2.0', ...message })}\n`;
  const wire = {
    /** All in one write, so that the server reads them together. */
    send: (...messages) => server.stdin.write(messages.map(lineOf).join('')),
    write: (line) => server.stdin.write(line),
    next: async () => JSON.parse((await lines.next()).value),
    ask: (...messages) => {
      wire.send(...messages);
      return wire.next();
    },
    async rest() {
      server.stdin.end();
      const messages = [];
      for await (const line of lines) messages.push(JSON.parse(line));
      return messages;
    },
  };
  return wire;
}

async function connect(args, capabilities = {}) {
  const wire = start(args);
  const clientInfo = { name: 'test', version: '1' };
  const params = { protocolVersion: '2025-06-18', capabilities, clientInfo };
  await wire.ask({ id: 0, method: 'initialize', params });
  wire.send({ method: 'notifications/initialized' });
  return wire;
}

test('a call gets a result, a tool’s failure or a protocol error', async () => {
  const { ask } = await connect([plant(scratch(), { 'x.txt': 'A', 'a.png': 'PNG' })]);
  const kinds = [];
  for (const message of [
    call(1, reading),
    call('one', { ...reading, _meta: { progressToken: 7, 'some/key': [] } }),
    call(1, { name: 'list_allowed_directories' }),
    call(1, { name: 'read_media_file', arguments: { path: 'a.png' } }),
    call(1, { ...reading, later: true }),
    call(1, { name: 'read_text_file', arguments: { path: '../x' } }),
    call(1, { name: 'read_text_file', arguments: {} }),
    call(1, { name: '__proto__' }),
    call(1, { name: 'read_text_file', arguments: [] }),
    call(1, { name: 'read_text_file', arguments: null }),
    call(1, { name: 1 }),
    call(1),
  ]) {
    const answer = await ask(message);
    kinds.push(answer.error ? 'x' : answer.result.isError ? '!' : '.');
  }
  expect(kinds.join('')).toBe('.....!!!xxxx');
});

test('on protocol 2026-07-28, each call needs a valid envelope', async () => {
  const { ask } = start([plant(scratch(), { 'x.txt': 'A' })]);
  const enveloped = (more) => call(1, { ...reading, _meta: { ...ENVELOPE, ...more } });
  const answer = await ask(enveloped());
  expect(answer.result).toMatchObject({ resultType: 'complete', content: [{ text: 'A' }] });
  for (const bad of [
    call(1, reading),
    enveloped({ 'io.modelcontextprotocol/clientCapabilities': 1 }),
    enveloped({ 'io.modelcontextprotocol/logLevel': 'loud' }),
  ]) {
    expect(await ask(enveloped())).toEqual(answer);
    expect(await ask(enveloped({ progressToken: 1 }))).toEqual(answer);
    expect(await ask(bad)).toMatchObject({ error: { code: -32602 } });
  }
});

test('a cancelled call gets no answer, nor does one that is no request', async () => {
  const { ask, send, rest } = await connect([plant(scratch(), { 'x.txt': 'A' })]);
  for (const messages of [
    [call(2, reading), { method: 'notifications/cancelled', params: { requestId: 2 } }],
    [call(undefined, reading)],
    [call(null, reading)],
  ]) {
    expect(await ask(call(1, reading))).toMatchObject({ id: 1 });
    send(...messages);
  }
  expect(await rest()).toEqual([]);
});

test('a malformed request that has an id gets an error, and the next is answered', async () => {
  const dir = plant(scratch(), { 'x.txt': 'A' });
  const { ask, write, next } = await connect([dir]);
  const json = (message) => JSON.stringify({ jsonrpc: '2.0', ...message });
  const writing = { name: 'write_file', arguments: { path: 'x.txt', content: 'é' } };
  const nested = `{"id":7,"params":${'['.repeat(300_000)}${']'.repeat(300_000)}}`;
  for (const [line, code] of [
    [json(call(7, { ...reading, _meta: 'text' })), -32600],
    [json(call(7, reading, { jsonrpc: '1.0' })), -32600],
    [json(call(7, 'text')), -32600],
    [json({ id: 7 }), -32600],
    [json({ id: 7, method: 5 }), -32600],
    [json(call(7, reading, { extra: 1 })), -32600],
    [`[${json(call(7, reading))}]`, -32600],
    [nested, -32600],
    [json(call(7, reading)).slice(0, -5), -32700],
    [json(call(7, writing)), -32700],
  ]) {
    write(Buffer.from(`${line}\n`, 'latin1'));
    expect(await next(), line.slice(0, 100)).toMatchObject({ id: 7, error: { code } });
  }
  expect((await ask(call(8, reading))).result.content).toEqual([{ type: 'text', text: 'A' }]);
});

test('a call never overtakes the change of roots that came just before it', async () => {
  const top = plant(scratch(), { 'a/x.txt': 'A', 'b/x.txt': 'B' });
  const { ask } = await connect([], { roots: { listChanged: true } });
  for (const name of ['a', 'b']) {
    const question = await ask({ method: 'notifications/roots/list_changed' }, call(1, reading));
    expect(question.method).toBe('roots/list');
    const roots = [{ uri: pathToFileURL(join(top, name)).href }];
    const result = { structuredContent: { content: name.toUpperCase() } };
    expect(await ask({ id: question.id, result: { roots } })).toMatchObject({ id: 1, result });
    expect(await ask(call(2, reading))).toMatchObject({ id: 2, result });
  }
});

test.skipIf(!isLinux)('other calls are answered while a write waits for a lock', async () => {
  const dir = plant(scratch(), { 'x.txt': 'A' });
  const holder = await lockHolder(dir);
  const { ask, send, next } = await connect([dir]);
  send(call(1, { name: 'write_file', arguments: { path: 'y.txt', content: 'B' } }));
  for (const id of [2, 3, 4]) expect(await ask(call(id, reading))).toMatchObject({ id });
  holder.kill();
  expect(await next()).toMatchObject({ id: 1 });
  expect(fs.readFileSync(join(dir, 'y.txt'), 'utf8')).toBe('B');
});
