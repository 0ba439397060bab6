// rootguard doctor: tries each thing that a run needs.
import { tmpdir } from 'node:os';
import { Guard } from '../guard/guard.js';
import { workingSandbox } from '../sandbox/confine.js';
import type { Call } from './arguments.js';
import { EXITS } from './exit.js';
import { directoryOf, workspacesOf } from './state.js';
import { counted, print, printJson, table } from './terminal.js';

interface Finding {
  ok: boolean;
  detail: string;
  fix?: string | undefined;
}

async function examine(trial: () => string | Promise<string>, remedy?: string): Promise<Finding> {
  try {
    return { ok: true, detail: await trial() };
  } catch (error) {
    const { message, reason = message, fix } = error as Error & Record<string, string | undefined>;
    return fix ? { ok: false, detail: reason, fix } : { ok: false, detail: message, fix: remedy };
  }
}

export async function doctor(call: Call): Promise<number> {
  const findings = {
    backend: await examine(() => {
      const guard = Guard.open(tmpdir(), null);
      guard.close();
      return guard.backend;
    }),
    sandbox: await examine(() => workingSandbox().name),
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
    const rows = Object.entries(findings).flatMap(([name, { ok, detail, fix }]) =>
      [detail, ...(fix?.split(/(?<=\.) /) ?? [])]
        .flatMap((text) => text.split('\n'))
        .map((text, i) => (i > 0 ? ['', '', text] : [ok ? 'ok' : 'FAIL', name, text])),
    );
    print(table([['ok', 'node', node], ...rows]));
  }
  return (ok ? EXITS.ok : EXITS.machine).code;
}
