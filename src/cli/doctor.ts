// rootguard doctor: tries each thing that a run needs.
import { tmpdir } from 'node:os';
import { Guard } from '../guard/guard.js';
import { chooseBackend } from '../sandbox/backends.js';
import type { Call } from './arguments.js';
import { EXITS } from './exit.js';
import { directoryOf, workspacesOf } from './state.js';
import { counted, print, printJson, table } from './terminal.js';
import { COMMON, type Commands } from './usage.js';

interface Finding {
  ok: boolean;
  detail: string;
  fix?: string | undefined;
  /** What a better sandbox would add, and why this machine has none. */
  lacks?: readonly string[];
  better?: string;
}

type Success = string | Omit<Finding, 'ok'>;

function sandbox(): Success {
  const { backend, passedOver } = chooseBackend();
  const better = passedOver
    .map(({ name, reason, fix }) => `Not ${name}: ${reason}. ${fix}`)
    .join(' ');
  return { detail: backend.name, lacks: backend.lacks, ...(better && { better }) };
}

function linesOf({ detail, fix, lacks = [], better }: Finding): string[] {
  const advice = [lacks.length > 0 && `It lacks ${lacks.join(', ')}.`, better, fix];
  const sentences = advice.flatMap((text) => (text ? text.split(/(?<=\.) /) : []));
  return [detail, ...sentences].flatMap((text) => text.split('\n'));
}

async function examine(trial: () => Success | Promise<Success>, remedy?: string): Promise<Finding> {
  try {
    const found = await trial();
    return { ok: true, ...(typeof found === 'string' ? { detail: found } : found) };
  } catch (error) {
    const { message, reason = message, fix } = error as Error & Record<string, string | undefined>;
    return fix ? { ok: false, detail: reason, fix } : { ok: false, detail: message, fix: remedy };
  }
}

async function doctor(call: Call): Promise<number> {
  const findings = {
    backend: await examine(() => {
      const guard = Guard.open(tmpdir(), null);
      guard.close();
      return guard.backend;
    }),
    sandbox: await examine(sandbox),
    directory: await examine(
      async () =>
        `${directoryOf(call)} (${counted((await workspacesOf(call).list()).length, 'run')})`,
      'Choose a directory of your own with --dir or ROOTGUARD_DIR.',
    ),
  };
  const ok = Object.values(findings).every((finding) => finding.ok);
  const node = `${process.versions.node} on ${process.platform}-${process.arch}`;
  if (call.has('json')) printJson({ ok, node, ...findings });
  else {
    const rows = Object.entries(findings).flatMap(([name, finding]) =>
      linesOf(finding).map((text, i) =>
        i > 0 ? ['', '', text] : [finding.ok ? 'ok' : 'FAIL', name, text],
      ),
    );
    print(table([['ok', 'node', node], ...rows]));
  }
  return (ok ? EXITS.ok : EXITS.machine).code;
}

export const commands: Commands = { doctor: { takes: [], options: COMMON, run: doctor } };
