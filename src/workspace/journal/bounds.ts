// Keeping a journal small. Each type of event has a share of its own, and keeps its oldest as well
// as its newest, so a flood pushes out neither another type nor what came before it.
import type { Happening, RunEvent } from './types.js';

/** For the oldest events of one type, and as much again for the newest. */
const SHARE = 1024 * 1024;
const OVERHEAD = 80;
const LONGEST_TEXT = 4096;

function cut(text: string, most = LONGEST_TEXT): string {
  return text.length > most ? `${text.slice(0, most)}…` : text;
}

/** Cuts the texts that an agent chooses. */
export function shortened(event: Happening): Happening {
  if (event.type === 'refusal')
    return { ...event, path: cut(event.path), dest: event.dest && cut(event.dest) };
  if ('path' in event && event.path.length > LONGEST_TEXT)
    return { ...event, path: cut(event.path) };
  if (event.type === 'network') return { ...event, host: cut(event.host) };
  if (event.type !== 'command') return event;
  const args: string[] = [];
  let room = LONGEST_TEXT;
  for (const arg of event.args) {
    args.push(cut(arg, Math.max(room, 0)));
    room -= arg.length + 3;
    if (room < -3) break;
  }
  return { ...event, args };
}

function weightOf(event: RunEvent): number {
  if (event.type === 'write' || event.type === 'read') return OVERHEAD + event.path.length;
  const texts = event.type === 'command' ? event.args : Object.values(event);
  return texts.reduce<number>((sum, text) => sum + `${text}`.length + 3, OVERHEAD);
}

/** Bounding the parts of a journal and then the whole gives the same as bounding it once. */
export function bounded(events: readonly RunEvent[]): RunEvent[] {
  const weights = events.map(weightOf);
  const after = new Map<string, number>();
  for (const [i, { type }] of events.entries())
    after.set(type, (after.get(type) ?? 0) + (weights[i] as number));
  const before = new Map<string, number>();
  const dropped = new Map<string, number>();
  const kept: RunEvent[] = [];
  for (const [i, event] of events.entries()) {
    const { type } = event;
    const weight = weights[i] as number;
    const [above, beneath] = [before.get(type) ?? 0, after.get(type) ?? 0];
    before.set(type, above + weight);
    after.set(type, beneath - weight);
    const gap = (dropped.get(type) ?? 0) + (event.dropped ?? 0);
    const isKept = above < SHARE || beneath <= SHARE;
    dropped.set(type, isKept ? 0 : gap + 1);
    if (isKept) kept.push(gap > 0 ? { ...event, dropped: gap } : event);
  }
  return kept;
}
