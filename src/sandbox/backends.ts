// Chooses the best back end that works on this machine.
import { hasCode } from '../errors.js';
import { loadAddon } from '../native/addon.js';
import { invalidOption } from '../options.js';
import { type Backend, unavailable } from './backend.js';
import { landlock, namespaces } from './launcher/index.js';
import { seatbelt } from './seatbelt.js';

const BEST_FIRST: Partial<Record<NodeJS.Platform, Backend[]>> = {
  linux: [namespaces, landlock],
  darwin: [seatbelt],
};

/** Why a back end does not work, and what to change. */
interface Obstacle {
  name: Backend['name'];
  reason: string;
  fix: string;
}

interface Choice {
  backend: Backend;
  /** The better back ends that were tried first. */
  passedOver: Obstacle[];
}

const choices = new Map<string, Choice>();

function firstWorking(candidates: readonly Backend[]): Choice {
  const key = candidates.map(({ name }) => name).join();
  const known = choices.get(key);
  if (known) return known;
  loadAddon();
  const passedOver: Obstacle[] = [];
  for (const backend of candidates) {
    try {
      backend.check();
      choices.set(key, { backend, passedOver });
      return { backend, passedOver };
    } catch (error) {
      if (!hasCode(error, 'sandbox_unavailable')) throw error;
      const { reason, fix } = error as Obstacle;
      passedOver.push({ name: backend.name, reason, fix });
    }
  }
  const distinct = (key: 'reason' | 'fix'): string[] => [
    ...new Set(passedOver.map((obstacle) => obstacle[key])),
  ];
  throw unavailable(distinct('reason').join(', and '), distinct('fix').join(' '));
}

function candidates(): Backend[] {
  const all = BEST_FIRST[process.platform];
  if (!all) {
    const fix = 'Run this on Linux, which may be WSL 2 or a container, or on macOS.';
    throw unavailable(`there is no sandbox for ${process.platform}`, fix);
  }
  const forced = process.env.ROOTGUARD_SANDBOX;
  if (!forced) return all;
  const named = all.filter(({ name }) => name === forced);
  if (named.length > 0) return named;
  throw invalidOption(
    'ROOTGUARD_SANDBOX',
    `${all.map(({ name }) => `"${name}"`).join(', ')} or unset`,
  );
}

/** Tried once for real. Throws `sandbox_unavailable`, with the fix. */
export function chooseBackend(): Choice {
  return firstWorking(candidates());
}

/** The back end for a run's commands. */
export function workingSandbox(): Backend {
  return chooseBackend().backend;
}

/**
 * The back end for a tree that others change too. A mount comes off when its file is replaced from
 * outside, and knows nothing of hard links.
 */
export function backendForSharedTree(): Backend {
  return firstWorking(process.platform === 'linux' ? [landlock] : candidates()).backend;
}
