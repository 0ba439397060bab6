// Decides whether a host may be reached, and opens the connection to what was checked.
import type { LookupAddress } from 'node:dns';
import dns from 'node:dns/promises';
import { once } from 'node:events';
import { connect, isIP, type Socket } from 'node:net';
import { isOwn, isPublic } from './addresses.js';
import { entryFor, type HostList, isAddress, type Target } from './hosts.js';

/** Its message is the answer that the command gets. */
export class Refusal extends Error {
  /** `entry` is what the list lacks. */
  constructor(
    reason: string,
    readonly entry: string,
  ) {
    super(
      `${reason}. To allow it, add "${entry}" to the sandbox's network list (--allow ${entry})`,
    );
  }
}

export function notListed(target: Target): Refusal {
  const entry = entryFor(target);
  return new Refusal(`${entry} is not an allowed host`, entry);
}

/** The addresses of a listed host that may be connected to. Throws a Refusal if there are none. */
export async function checkedAddresses(list: HostList, target: Target): Promise<LookupAddress[]> {
  const { host, port } = target;
  if (isAddress(host)) return [{ address: host, family: isIP(host) }];
  const found = await dns.lookup(host, { all: true });
  const usable = found.filter(
    ({ address }) => (isPublic(address) && !isOwn(address)) || list.allows({ host: address, port }),
  );
  if (usable.length > 0) return usable;
  const { address } = found.find(({ family }) => family === 4) ?? (found[0] as LookupAddress);
  const reason = `${host} leads to the local address ${address}, which the list does not spell out`;
  throw new Refusal(reason, entryFor({ host: address, port }));
}

/** Connects without resolving the name again, since a second answer could differ. */
export async function connectTo(
  { host, port }: Target,
  addresses: LookupAddress[],
  signal: AbortSignal,
): Promise<Socket> {
  const socket = connect({
    host,
    port,
    signal,
    noDelay: true,
    allowHalfOpen: true,
    autoSelectFamily: true,
    lookup: (_host, _options, done) => process.nextTick(done, null, addresses),
  });
  await once(socket, 'connect');
  return socket;
}
