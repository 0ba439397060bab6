// The end of a turn of `rootguard wrap`: what changed, and what is to become of it.
import { createInterface } from 'node:readline/promises';
import { hasCode, RootguardError } from '../errors.js';
import type { Changes } from '../workspace/types.js';
import type { Workspace } from '../workspace/workspace.js';
import type { Call } from './arguments.js';
import { showDiff } from './diff.js';
import { sensitiveIn } from './editable.js';
import { suggestion, workspacesOf } from './state.js';
import { counted, note, printJson, some, table } from './terminal.js';
import { PROJECT } from './wrap-project.js';

export interface Review {
  /** There is a person at a terminal. */
  isAsking: boolean;
  facts: { exitCode: number };
  signal: AbortSignal;
}

const MOST_LISTED = 40;
const CHOICES = '[v]iew the diff, [a]pply, [c]ommit to a branch, [k]eep, [d]iscard? ';

/** The user has left a question with Ctrl-C or Ctrl-D, or a signal has come. */
class Unanswered extends Error {}

async function ask(question: string, signal: AbortSignal): Promise<string> {
  const lines = createInterface({ input: process.stdin, output: process.stderr });
  const closed = new Promise<undefined>((resolve) => lines.once('close', () => resolve(undefined)));
  const typed = lines.question(question, { signal }).catch(() => undefined);
  const answer = await Promise.race([typed, closed]);
  lines.close();
  if (answer !== undefined) return answer.trim();
  note('');
  throw new Unanswered();
}

function summarise({ files, ignored = [] }: Changes): void {
  // A long list must not push what runs by itself out of sight.
  const listed = files.filter(({ sensitive }, i) => sensitive || i < MOST_LISTED);
  const rows = listed.map(({ status, path, sensitive }) => [
    status,
    path,
    sensitive ? '(sensitive: it can run by itself)' : '',
  ]);
  note(files.length > 0 ? `${counted(files.length, 'change')}:` : 'No changes.');
  note(...table(rows, '  '));
  if (listed.length < files.length) note(`  and ${files.length - listed.length} more`);
  if (ignored.length > 0) note(`Ignored by git, so left in the copy: ${some(ignored)}`);
}

function tellSkipped(skipped: string[]): void {
  if (skipped.length > 0) note(`Left in the run: ${some(skipped)}`);
}

class Reviewer {
  #changes: Changes;

  constructor(
    readonly call: Call,
    readonly ws: Workspace,
    readonly signal: AbortSignal,
    changes: Changes,
  ) {
    this.#changes = changes;
  }

  async #confirm(question: string): Promise<boolean> {
    return /^y(?:es)?$/i.test(await ask(`${question} [y/N] `, this.signal));
  }

  /** What `apply` and `commit` are given, so that they take just what was shown. */
  async #selection(): Promise<{ ifDigest: string; sensitive: boolean }> {
    const paths = sensitiveIn(this.#changes.files);
    const question = `Include the ${counted(paths.length, 'sensitive change')}?`;
    const sensitive = paths.length > 0 && (await this.#confirm(question));
    return { ifDigest: this.#changes.digest, sensitive };
  }

  async #merge(): Promise<void> {
    const { conflicts } = await this.ws.merge(PROJECT);
    this.#changes = await this.ws.changes(PROJECT, { ignored: true });
    summarise(this.#changes);
    if (conflicts.length === 0) return;
    note(`Conflicts are marked in the copy: ${some(conflicts)}`);
    note(`Keep the run, and resolve them with: ${this.#command('wrap', '--continue')}`);
  }

  async #apply(): Promise<boolean> {
    try {
      const { files, skipped } = await this.ws.apply(PROJECT, await this.#selection());
      note(`Applied ${counted(files.length, 'change')}.`);
      tellSkipped(skipped);
      return true;
    } catch (error) {
      if (!hasCode(error, 'version_conflict')) throw error;
      note((error as Error).message);
      if (await this.#confirm("Merge the project's present state into the run?"))
        await this.#merge();
      return false;
    }
  }

  async #commit(): Promise<boolean> {
    const proposed = `agent/${this.ws.id}`;
    const name = await ask(`Branch [${proposed}]: `, this.signal);
    const typed = await ask('Message: ', this.signal);
    const { branch, commit, skipped } = await this.ws.commit(PROJECT, {
      ...(await this.#selection()),
      branch: name || proposed,
      message: typed || `Changes of ${this.ws.id}`,
    });
    note(`Committed ${commit.slice(0, 12)} to the branch ${branch}.`);
    tellSkipped(skipped);
    return true;
  }

  async #discard(): Promise<boolean> {
    if (!(await this.#confirm('Delete the copy, with all that it holds?'))) return false;
    await this.ws.close();
    await workspacesOf(this.call).remove(this.ws.id);
    note(`Discarded ${this.ws.id}.`);
    return true;
  }

  #command(name: string, ...options: string[]): string {
    const { call, ws } = this;
    if (name === 'wrap') return suggestion(call, [name, ...call.args, ...options]);
    // Elsewhere than in the project, its last run has to be named.
    return suggestion(call, [name, ...(call.args.length > 0 ? [ws.id] : []), ...options]);
  }

  keep(): boolean {
    const next = [
      ['Look:', this.#command('diff')],
      ['Apply:', this.#command('apply')],
      ['Go on:', this.#command('wrap', '--continue')],
    ];
    note(`Kept ${this.ws.id}.`, ...table(next, '  '));
    return true;
  }

  /** Whether the review is over. */
  async #choose(): Promise<boolean> {
    const choice = await ask(CHOICES, this.signal);
    if (/^(?:k|keep|q|quit)$/i.test(choice)) return this.keep();
    if (/^(?:a|apply)$/i.test(choice)) return this.#apply();
    if (/^(?:c|commit)$/i.test(choice)) return this.#commit();
    if (/^(?:d|discard)$/i.test(choice)) return this.#discard();
    if (/^(?:v|view|diff)$/i.test(choice)) showDiff(this.#changes.diff);
    else note('Type v, a, c, k or d, and press Enter.');
    return false;
  }

  async askUntilDecided(): Promise<void> {
    for (let isOver = false; !isOver; ) {
      isOver = await this.#choose().catch((error) => {
        if (error instanceof Unanswered) return this.keep();
        // A taken branch name, or a project with no repository, leaves the other choices open.
        if (!(error instanceof RootguardError) || this.ws.status !== 'running') throw error;
        note(error.message);
        return false;
      });
    }
  }
}

export async function review(call: Call, ws: Workspace, how: Review): Promise<void> {
  const { isAsking, facts, signal } = how;
  const changes = await ws.changes(PROJECT, { ignored: true, signal });
  const { files, ignored, digest } = changes;
  summarise(changes);
  const reviewer = new Reviewer(call, ws, signal, changes);
  const applied =
    call.has('apply') && facts.exitCode === 0
      ? await ws.apply(PROJECT, { ifDigest: digest, signal })
      : undefined;
  if (applied) {
    if (files.length > 0) note(`Applied ${counted(applied.files.length, 'change')}.`);
    tellSkipped(applied.skipped);
  } else if (files.length > 0) {
    if (call.has('apply')) note('Nothing was applied, because the command failed.');
    if (isAsking) await reviewer.askUntilDecided();
    else reviewer.keep();
  }
  if (call.has('json')) printJson({ id: ws.id, ...facts, files, ignored, applied });
}
