// Tells the internet's addresses from those of this machine and the networks around it.
import { BlockList, isIPv4 } from 'node:net';
import { networkInterfaces } from 'node:os';

// The ranges of IANA's special-purpose registries that are not globally reachable, with multicast,
// and the address at which Azure serves each machine its own configuration.
const LOCAL_V4 = [
  ...['0.0.0.0/8', '10.0.0.0/8', '100.64.0.0/10', '127.0.0.0/8', '169.254.0.0/16'],
  ...['172.16.0.0/12', '192.0.0.0/24', '192.0.2.0/24', '192.168.0.0/16', '198.18.0.0/15'],
  ...['198.51.100.0/24', '203.0.113.0/24', '224.0.0.0/3', '168.63.129.16/32'],
];
// Teredo and 6to4 carry an IPv4 address, which may be a private one.
const LOCAL_V6 = ['2001::/23', '2001:db8::/32', '2002::/16', '3fff::/20'];

function rangesOf(subnets: string[]): BlockList {
  const ranges = new BlockList();
  for (const subnet of subnets) {
    const [address = '', bits] = subnet.split('/');
    ranges.addSubnet(address, Number(bits), isIPv4(address) ? 'ipv4' : 'ipv6');
  }
  return ranges;
}

// On a network with only IPv6, NAT64 stands for each IPv4 address under this prefix.
const throughNat64 = (subnet: string): string =>
  subnet.replace(/(.*)\/(.*)/, (_, address, bits) => `64:ff9b::${address}/${96 + Number(bits)}`);

const local = rangesOf([...LOCAL_V4, ...LOCAL_V4.map(throughNat64), ...LOCAL_V6]);
const globalV6 = rangesOf(['2000::/3', '64:ff9b::/96']);

export function isPublic(address: string): boolean {
  if (isIPv4(address)) return !local.check(address, 'ipv4');
  return globalV6.check(address, 'ipv6') && !local.check(address, 'ipv6');
}

/** A server that listens on every interface also answers at the machine's public address. */
export function isOwn(address: string): boolean {
  return Object.values(networkInterfaces()).some((entries) =>
    entries?.some((entry) => entry.address === address),
  );
}

export function isLoopback(host: string): boolean {
  return host === 'localhost' || host === '::1' || (isIPv4(host) && host.startsWith('127.'));
}
