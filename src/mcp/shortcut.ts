// A way past the SDK for a run of plain tool calls. Its checks of a call and the answer take longer
// than most tools do. Every other message, and any call in doubt, is left to it.
import type { CallToolResult, JSONRPCMessage } from '@modelcontextprotocol/server';
import { isObject } from '../options.js';

export interface ToolCall {
  name: string;
  arguments?: unknown;
  _meta?: unknown;
}

/** Never rejects: a tool's failure is a result. */
type Answer = (call: ToolCall, signal: AbortSignal) => Promise<CallToolResult>;

type Fields = Record<string, unknown>;

const MESSAGE_KEYS = ['jsonrpc', 'id', 'method', 'params'];
const CALL_KEYS = ['name', 'arguments', '_meta'];
const RESERVED = 'io.modelcontextprotocol/';

function hasOnly(value: unknown, keys: string[]): value is Fields {
  return isObject(value) && Object.keys(value).every((key) => keys.includes(key));
}

function isPlainCall(message: unknown): message is { id: string | number; params: ToolCall } {
  if (!hasOnly(message, MESSAGE_KEYS)) return false;
  const { jsonrpc, id, method, params } = message;
  return (
    jsonrpc === '2.0' &&
    method === 'tools/call' &&
    (typeof id === 'string' || Number.isSafeInteger(id)) &&
    hasOnly(params, CALL_KEYS) &&
    typeof params.name === 'string' &&
    [params.arguments, params._meta].every((part) => part === undefined || isObject(part))
  );
}

/** What a call says of its client and protocol revision, as text to compare. */
function envelopeOf(meta: unknown): string {
  const entries = Object.entries(meta ?? {}).filter(([key]) => key.startsWith(RESERVED));
  return JSON.stringify(entries.sort());
}

export class Shortcut {
  readonly #underWay = new Map<unknown, AbortController>();
  #answer: Answer | undefined;
  #envelope = '';

  constructor(readonly send: (message: JSONRPCMessage) => unknown) {}

  /**
   * For when the SDK has let a call with this envelope through. It stays open until the SDK gets
   * another message, so no call overtakes one that came before it, such as a change of roots.
   */
  open(answer: Answer, envelope: unknown): void {
    this.#envelope = envelopeOf(envelope);
    this.#answer = answer;
  }

  /** False leaves the message to the SDK. */
  take(message: unknown): boolean {
    if (
      this.#answer &&
      isPlainCall(message) &&
      envelopeOf(message.params._meta) === this.#envelope
    ) {
      this.#run(this.#answer, message.id, message.params);
      return true;
    }
    this.#answer = undefined;
    if (isObject(message) && message.method === 'notifications/cancelled')
      this.#underWay.get((message.params as Fields | undefined)?.requestId)?.abort();
    return false;
  }

  abortAll(): void {
    for (const controller of this.#underWay.values()) controller.abort();
  }

  async #run(answer: Answer, id: string | number, call: ToolCall): Promise<void> {
    const controller = new AbortController();
    const { signal } = controller;
    this.#underWay.set(id, controller);
    const result = await answer(call, signal);
    if (!signal.aborted) this.send({ jsonrpc: '2.0', id, result });
    this.#underWay.delete(id);
  }
}
