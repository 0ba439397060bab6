// Lines of JSON on a pair of streams. The SDK's own transport hangs up on one message that is too
// long, and its server leaves a malformed request unanswered, so that the client waits for ever.
import { isUtf8 } from 'node:buffer';
import type { Readable, Writable } from 'node:stream';
import {
  isJSONRPCRequest,
  type JSONRPCMessage,
  type Transport,
} from '@modelcontextprotocol/server';
import { isObject } from '../options.js';

const LONGEST_REQUEST = 64 * 1024 * 1024;
// Parsing takes up to a microsecond and a hundred bytes for each object, array and key.
const MOST_STRUCTURES = 200_000;
const PARSE_ERROR = -32700;
const INVALID_REQUEST = -32600;
const NEWLINE = 0x0a;
const [QUOTE, BACKSLASH, BRACE, BRACKET, COLON] = Buffer.from('"\\{[:');

const EDGE = 256;
const ID = String.raw`"id"\s*:\s*(-?\d+|"[^"\\]*")`;
// Clients put the id before the parameters or after them.
const LEADING_ID = new RegExp(String.raw`^\s*\{[^{]*?${ID}`);
const TRAILING_ID = new RegExp(String.raw`${ID}[^{}]*\}\s*$`);

/** Counts the objects, arrays and keys in JSON, until there are too many. */
function hasTooManyStructures(json: Buffer): boolean {
  if (json.length <= MOST_STRUCTURES) return false;
  let count = 0;
  let isInString = false;
  for (let at = 0; at < json.length && count <= MOST_STRUCTURES; at++) {
    const byte = json[at];
    if (byte === QUOTE) isInString = !isInString;
    else if (byte === BACKSLASH) at++;
    else if (!isInString && (byte === BRACE || byte === BRACKET || byte === COLON)) count++;
  }
  return count > MOST_STRUCTURES;
}

/** The id of a message that is meant as a request, in so far as it has one to answer to. */
function requestIdOf(message: unknown): string | number | undefined {
  if (!isObject(message)) return undefined;
  const isResponse = !('method' in message) && ('result' in message || 'error' in message);
  const { id } = message;
  return !isResponse && (typeof id === 'string' || typeof id === 'number') ? id : undefined;
}

/** The id at either end of a line that cannot be parsed. */
function idIn(line: Buffer): string | number | undefined {
  const found =
    LEADING_ID.exec(`${line.subarray(0, EDGE)}`) ?? TRAILING_ID.exec(`${line.subarray(-EDGE)}`);
  const spelt = found?.[1];
  if (spelt === undefined) return undefined;
  return spelt.startsWith('"') ? spelt.slice(1, -1) : Number(spelt);
}

export class LineTransport implements Transport {
  onmessage?: Transport['onmessage'];
  onerror?: Transport['onerror'];
  onclose?: Transport['onclose'];
  /** The line so far. Of one that is too long, only its two ends. */
  #pieces: Buffer[] = [];
  #length = 0;

  constructor(
    readonly input: Readable,
    readonly output: Writable,
  ) {}

  async start(): Promise<void> {
    this.input.on('data', (chunk: Buffer) => {
      for (let start = 0, end = 0; start < chunk.length; start = end) {
        end = chunk.indexOf(NEWLINE, start) + 1 || chunk.length;
        try {
          this.#take(chunk.subarray(start, end));
        } catch (error) {
          this.onerror?.(error as Error);
        }
      }
    });
    this.output.on('error', () => this.close());
  }

  async send(message: JSONRPCMessage): Promise<void> {
    this.output.write(`${JSON.stringify(message)}\n`);
  }

  async close(): Promise<void> {
    this.input.destroy();
    this.onclose?.();
  }

  #take(piece: Buffer): void {
    this.#pieces.push(piece);
    this.#length += piece.length;
    const isTooLong = this.#length > LONGEST_REQUEST;
    if (!isTooLong && piece.at(-1) !== NEWLINE) return;
    const line = this.#pieces.length > 1 ? Buffer.concat(this.#pieces) : piece;
    if (piece.at(-1) !== NEWLINE) {
      this.#pieces = [Buffer.concat([line.subarray(0, EDGE), line.subarray(-EDGE)])];
      return;
    }
    this.#pieces = [];
    this.#length = 0;
    if (isTooLong)
      this.#refuse(idIn(line), `The request is larger than ${LONGEST_REQUEST / 2 ** 20} MiB`);
    else if (hasTooManyStructures(line))
      this.#refuse(
        idIn(line),
        `The request has more than ${MOST_STRUCTURES} objects, arrays and keys`,
      );
    else this.#parse(line);
  }

  #parse(line: Buffer): void {
    // Decoding would turn other bytes into U+FFFD, and a write would then save that.
    if (!isUtf8(line)) {
      this.#refuse(idIn(line), 'The request is not UTF-8', PARSE_ERROR);
      return;
    }
    const json = line.toString().trim();
    if (!json) return;
    let message: unknown;
    try {
      message = JSON.parse(json);
    } catch (error) {
      this.#refuse(
        idIn(line),
        `The request is not JSON (${(error as Error).message})`,
        PARSE_ERROR,
      );
      return;
    }
    const id = requestIdOf(message);
    if (Array.isArray(message)) {
      for (const each of message.map(requestIdOf))
        if (each !== undefined) this.#refuse(each, 'MCP has no batches of requests');
    } else if (id !== undefined && !isJSONRPCRequest(message)) {
      this.#refuse(id, 'The request is not valid JSON-RPC 2.0 as MCP has it');
    } else this.onmessage?.(message as JSONRPCMessage);
  }

  #refuse(id: string | number | undefined, reason: string, code = INVALID_REQUEST): void {
    const message = `${reason}, and nothing was done.`;
    this.onerror?.(new Error(message));
    if (id !== undefined) this.send({ jsonrpc: '2.0', id, error: { code, message } });
  }
}
