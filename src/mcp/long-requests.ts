// The SDK's transport hangs up on a message beyond its limit. This refuses that one message instead.
import { Transform } from 'node:stream';

export const LONGEST_REQUEST = 64 * 1024 * 1024;

const NEWLINE = 0x0a;
const EDGE = 256;
const ID = String.raw`"id"\s*:\s*(-?\d+|"[^"\\\0-\x1f]*")`;
// Clients put the id before the parameters or after them.
const LEADING_ID = new RegExp(String.raw`^\s*\{[^{]*?${ID}`);
const TRAILING_ID = new RegExp(String.raw`${ID}[^{}]*\}\s*$`);

/** Passes lines on, but breaks off one that is too long, so that it is dropped as bad JSON. */
export function refusingLongRequests(refuse: (id: string | number) => void): Transform {
  let length = 0;
  let head = '';
  let tail = '';
  return new Transform({
    transform(chunk: Buffer, _, done) {
      for (let start = 0, end = 0; start < chunk.length; start = end) {
        end = chunk.indexOf(NEWLINE, start) + 1 || chunk.length;
        const piece = chunk.subarray(start, end);
        if (length < EDGE) head = head.slice(0, length) + piece.toString('latin1', 0, EDGE);
        length += piece.length;
        if (length <= LONGEST_REQUEST) this.push(piece);
        if (length > LONGEST_REQUEST - EDGE)
          tail = (tail + piece.subarray(-EDGE).toString('latin1')).slice(-EDGE);
        if (piece.at(-1) !== NEWLINE) continue;
        if (length > LONGEST_REQUEST) {
          this.push('\0\n');
          const id = (LEADING_ID.exec(head) ?? TRAILING_ID.exec(tail))?.[1];
          if (id) refuse(id.startsWith('"') ? id.slice(1, -1) : Number(id));
        }
        length = 0;
      }
      done();
    },
  });
}
