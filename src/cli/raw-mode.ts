// Lends the user's terminal to a command's own, and takes it back as it was.
import { spawnSync } from 'node:child_process';
import { nodeCall } from '../native/node-fs.js';

// A program that was killed leaves these on: colours, a hidden cursor, the alternate screen,
// reports of the mouse and of focus, bracketed paste, and the application modes of the keys.
const RESET_MODES =
  '\x1b[0m\x1b[?25h\x1b[?1047l\x1b[?1000;1002;1003;1004;1006;2004l\x1b[?1l\x1b>\x1b[<9u';
const LONGEST_DISCARD_MS = 2000;

// Node's own raw mode still turns each line feed into a new line, which moves a full-screen
// program's cursor to the wrong column.
function stty(...settings: string[]): string {
  const { stdout } = spawnSync('stty', settings, {
    env: { PATH: '/bin:/usr/bin:/run/current-system/sw/bin' },
    stdio: [0, 'pipe', 'ignore'],
    encoding: 'utf8',
  });
  return stdout?.trim() ?? '';
}

/**
 * A terminal answers some control sequences by typing. What a command asked for at its end would
 * reach our prompt or the user's shell, so input is dropped until the terminal has been quiet.
 */
function discardInput(): void {
  stty('min', '0', 'time', '1');
  const buffer = Buffer.alloc(4096);
  const deadline = performance.now() + LONGEST_DISCARD_MS;
  try {
    while (nodeCall('read', true)(0, buffer) !== 0 && performance.now() < deadline);
  } catch {
    // The terminal has hung up, or has nothing to read.
  }
}

export function sizeOf({ columns, rows }: NodeJS.WriteStream): { columns: number; rows: number } {
  return { columns: columns || 80, rows: rows || 24 };
}

/** Passes every key on untouched. Gives the function that undoes it. */
export function lendTerminal(screen: NodeJS.WriteStream): () => void {
  const saved = stty('-g');
  if (!saved) return () => {};
  stty('raw', '-echo', '-iexten');
  return () => {
    screen.write(RESET_MODES);
    discardInput();
    stty(saved);
  };
}
