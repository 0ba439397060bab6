// Lines of JSON on a pair of streams. The SDK's own transport hangs up on one message that is too long.
import type { Readable, Writable } from 'node:stream';
import type { JSONRPCMessage, Transport } from '@modelcontextprotocol/server';

const LONGEST_REQUEST = 64 * 1024 * 1024;
const INVALID_REQUEST = -32600;
const NEWLINE = 0x0a;

const EDGE = 256;
const ID = String.raw`"id"\s*:\s*(-?\d+|"[^"\\]*")`;
// Clients put the id before the parameters or after them.
const LEADING_ID = new RegExp(String.raw`^\s*\{[^{]*?${ID}`);
const TRAILING_ID = new RegExp(String.raw`${ID}[^{}]*\}\s*$`);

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
        this.#take(chunk.subarray(start, end));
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
    if (isTooLong) this.#refuse(line);
    else this.#deliver(line.toString().trim());
  }

  // The SDK checks the message's shape.
  #deliver(line: string): void {
    if (!line) return;
    try {
      this.onmessage?.(JSON.parse(line));
    } catch (error) {
      this.onerror?.(error as Error);
    }
  }

  #refuse(line: Buffer): void {
    const message = `The request is larger than ${LONGEST_REQUEST / 2 ** 20} MiB, and nothing was done.`;
    const found =
      LEADING_ID.exec(`${line.subarray(0, EDGE)}`) ?? TRAILING_ID.exec(`${line.subarray(-EDGE)}`);
    const spelt = found?.[1];
    this.onerror?.(new Error(message));
    if (spelt === undefined) return;
    const id = spelt.startsWith('"') ? spelt.slice(1, -1) : Number(spelt);
    this.send({ jsonrpc: '2.0', id, error: { code: INVALID_REQUEST, message } });
  }
}
