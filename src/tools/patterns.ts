// A model's globs and regular expressions. Both can backtrack for years, so they have a time limit.
import { createContext, Script } from 'node:vm';
import type { ParseReturnFiltered } from 'minimatch';
import { z } from 'zod';
import { hasCode, RootguardError } from '../errors.js';
import { loadMinimatch } from '../fs/glob-pattern.js';
import { ANY_DEPTH, follow, type NameTest, segmentsOf } from '../guard/glob.js';
import type { Task } from '../native/task.js';

const LONGEST_STEP_MS = 2000;
const LONGEST_SEARCH_MS = 50_000;

export const globArgument = z.string().max(4096);
export const excludeArgument = z
  .array(globArgument)
  .max(1000)
  .default([])
  .describe('Globs to leave out, relative to path, such as "**/node_modules".');

/** With `orBeneath`, it is enough that something beneath the path could match. */
export type Glob = (path: string, orBeneath?: boolean) => boolean;

function testOf(part: ParseReturnFiltered): NameTest | typeof ANY_DEPTH {
  if (typeof part === 'symbol') return ANY_DEPTH;
  return typeof part === 'string' ? (name) => name === part : (name) => part.test(name);
}

/** For one of the globs that braces stand for. */
function compileParts(parts: ParseReturnFiltered[]): Glob {
  const tests = parts.map(testOf);
  if (tests.at(-1) === ANY_DEPTH) tests.push(() => true);
  const first = segmentsOf(tests, (test: NameTest) => test);
  const atTop = first ? [first] : [];
  // A walk asks about the entries of one directory in a row, so what waits there is kept.
  let latest = { directory: '', waiting: atTop };
  return (path, orBeneath = false) => {
    const directory = path.slice(0, path.lastIndexOf('/') + 1);
    if (directory !== latest.directory)
      latest = { directory, waiting: follow(atTop, directory.split('/').slice(0, -1)).waiting };
    const { isMatch, waiting } = follow(latest.waiting, [path.slice(directory.length)]);
    return isMatch || (orBeneath && waiting.length > 0);
  };
}

/** Reads the reference server's dialect, for paths relative to where the search starts. */
export function compileGlob(glob: string): Glob {
  const { Minimatch } = loadMinimatch();
  const { negate, set } = new Minimatch(glob.replace(/^(?:\.\/)+/, ''), { dot: true });
  const alternatives = set.map(compileParts);
  const isAny: Glob = (path, orBeneath) => alternatives.some((each) => each(path, orBeneath));
  return negate ? (path, orBeneath = false) => orBeneath || !isAny(path) : isAny;
}

export function anyOf(globs: readonly string[]): (path: string) => boolean {
  const compiled = globs.map(compileGlob);
  return (path) => compiled.some((matches) => matches(path));
}

// The timeout of node:vm is the only thing that can interrupt a regular expression on this thread.
const clock = { script: new Script('step()'), context: createContext({ step: undefined }) };

function interruptibly<T>(step: () => T): T {
  clock.context.step = step;
  try {
    return clock.script.runInContext(clock.context, { timeout: LONGEST_STEP_MS });
  } catch (error) {
    if (!hasCode(error, 'ERR_SCRIPT_EXECUTION_TIMEOUT')) throw error;
    throw new RootguardError(
      'limit_exceeded',
      'The pattern took too long to match and was stopped. Use a simpler one, with fewer wildcards and no repetition inside a repetition.',
    );
  } finally {
    clock.context.step = undefined;
  }
}

/** Runs `task` with `run` around each of its steps, and `check` before each one that follows a wait. */
function* stepping<T>(task: Task<T>, run: <R>(step: () => R) => R, check?: () => void): Task<T> {
  let resume = (): ReturnType<Task<T>['next']> => task.next();
  for (;;) {
    const next = run(resume);
    if (next.done) return next.value;
    try {
      const result = yield next.value;
      check?.();
      resume = () => task.next(result);
    } catch (error) {
      resume = () => task.throw(error);
    }
  }
}

/** Runs a task that matches a model's patterns, and drops it if it holds the event loop. */
export function interruptible<T>(task: Task<T>): Task<T> {
  return stepping(task, interruptibly);
}

/** Runs a search until it is aborted, or has taken nearly as long as clients wait. */
export function bounded<T>(search: Task<T>, signal: AbortSignal | undefined): Task<T> {
  const deadline = performance.now() + LONGEST_SEARCH_MS;
  function check(): void {
    signal?.throwIfAborted();
    if (performance.now() < deadline) return;
    const message = `The search was stopped after ${LONGEST_SEARCH_MS / 1000} s. Give a narrower path, or excludePatterns.`;
    throw new RootguardError('limit_exceeded', message);
  }
  return stepping(search, (step) => step(), check);
}
