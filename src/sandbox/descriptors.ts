// The addon's calls on descriptors and processes, which native/posix/process.cc describes.
import { systemError } from '../errors.js';
import { addon } from '../native/addon.js';

type Pair = [number, number];

/** A negative number is minus errno. */
interface ProcessCalls {
  close(fd: number): number;
  duplicate(fd: number): number;
  pipe(): Pair | number;
  socketPair(isChannel: 0 | 1): Pair | number;
  // Linux only.
  sealProgram(bytes: Buffer): number;
  start(path: Buffer, descriptors: number[]): number;
  reap(pid: number): number;
  send(channel: number, body: Buffer, attached: number[]): number;
  receive(channel: number, waitMs: number): [body: Buffer, sender: number, fd: number] | number;
  // For Seatbelt, which has no launcher.
  openTerminal(columns: number, rows: number, ...inputOutputAndControl: number[]): Pair | number;
  resizeTerminal(master: number, columns: number, rows: number): number;
  listenOnLoopback(): Pair | number;
}

export function calls(): ProcessCalls {
  return (addon as unknown as { process: ProcessCalls }).process;
}

/** The result of a call, unless it failed. */
export function checked<T extends number | Pair>(result: T | number, syscall: string): T {
  if (typeof result === 'number' && result < 0) throw systemError(result, { syscall });
  return result as T;
}

export function pipe(): [reading: number, writing: number] {
  return checked<Pair>(calls().pipe(), 'pipe');
}

/** The first end of a channel never waits. */
export function socketPair(kind: 'stream' | 'channel'): Pair {
  return checked<Pair>(calls().socketPair(kind === 'channel' ? 1 : 0), 'socketpair');
}

export function closeAll(descriptors: readonly (number | undefined)[]): void {
  for (const fd of descriptors) if (fd !== undefined && fd >= 0) calls().close(fd);
}
