// The likely cause of a command's failure, where it is one that newcomers meet.
import { isAbsolute } from 'node:path';
import { mountOf } from '../sandbox/host.js';
import { quoted } from './terminal.js';

/** The shell's exit code for a program that it cannot find. */
export const NOT_FOUND = 127;
const SCRIPT = /^\S{1,200}\.(?:sh|py|[cm]?[jt]s|rb|pl|php|R|jar)$/;
const ONLY_THE_RUN = [
  "A command sees only its run and the system's programs, and not the directory that you are in.",
  'Make your script an input, or add --read DIR and give its full path.',
];

/** For a whole command line that was given as the name of a program. */
export function shellAdvice(program: string): string[] {
  return /\s/.test(program) ? [`A command line needs a shell: -- sh -c ${quoted(program)}`] : [];
}

export function adviceOn(command: string[], exitCode: number): string[] {
  const [program = '', ...args] = command;
  const forShell = exitCode === NOT_FOUND && args.length === 0 ? shellAdvice(program) : [];
  if (forShell.length > 0) return forShell;
  const isLeftOutside = (word: string): boolean =>
    SCRIPT.test(word) && !isAbsolute(word) && mountOf(word, 'read') !== undefined;
  return exitCode === NOT_FOUND || args.some(isLeftOutside) ? ONLY_THE_RUN : [];
}

export function wantsTerminal([program = '', ...args]: string[]): boolean {
  return args.length === 0 && /(?:^|\/)(?:(?:ba|z|da|fi)?sh|python3?|node)$/.test(program);
}
