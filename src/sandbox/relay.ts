// Holds back the exit of a command on a terminal until what it showed has been passed on.
import { Socket } from 'node:net';
import { setTimeout } from 'node:timers/promises';
import type { Job, Running, Session } from './backend.js';
import { closeAll, socketPair } from './descriptors.js';

const { SIGKILL } = process.getBuiltinModule('node:os').constants.signals;
/** How long a command that was killed waits for an output that nobody may be reading. */
const GRACE_MS = 1000;

/** A terminal has no separate standard error, so the relay's control socket takes that place. */
function giveControl({ descriptors }: Job): Socket {
  try {
    const [ours, theirs] = socketPair('stream');
    closeAll(descriptors.splice(2, 1, theirs));
    return new Socket({ fd: ours, readable: true, writable: true })
      .on('error', () => {})
      .resume()
      .unref();
  } catch (error) {
    closeAll(descriptors);
    throw error;
  }
}

export function runOnTerminal(session: Session, job: Job): Running {
  const control = giveControl(job);
  const relayed = new Promise((resolve) => control.once('close', resolve));
  const running = session.run(job);
  let hasExited = false;
  let wasSignalled = false;
  let hurry!: () => void;
  const killed = new Promise<void>((resolve) => {
    hurry = resolve;
  });
  void session.ended.then(hurry);
  return {
    ...running,
    kill(signal) {
      wasSignalled = true;
      if (hasExited || signal === SIGKILL) hurry();
      if (!hasExited) running.kill(signal);
    },
    ending: running.ending.then(async (ending) => {
      hasExited = true;
      if (wasSignalled && 'signal' in ending) hurry();
      control.ref().end();
      await Promise.race([relayed, killed.then(() => setTimeout(GRACE_MS, null, { ref: false }))]);
      control.destroy();
      return ending;
    }),
  };
}
