// The list of hosts that a sandbox may reach.
import { RootguardError } from '../../errors.js';
import { invalidOption } from '../../options.js';

/** No network, the machine's whole network, or a list such as `['*.example.org:8443']`. */
export type Network = boolean | readonly string[];

export interface Target {
  /** A lower-case ASCII name, or an address in its canonical form, without brackets. */
  host: string;
  port: number;
}

interface Rule {
  host: string;
  /** It stands for the names beneath `host`, and not for `host` itself. */
  isWildcard: boolean;
  ports: readonly number[];
}

const DEFAULT_PORTS = [80, 443];
const AUTHORITY = /^(\[[\da-f:.]+\]|[^\s:/\\?#@[\]*%,]+)(?::(\d{1,5}))?$/i;
const NAME = /^[\w-]+(?:\.[\w-]+)*$/;

export const isAddress = (host: string): boolean => /^[\d.]+$|:/.test(host);

/** Reads `host` or `host:port`. The URL parser brings every spelling of a host to one form. */
export function parseAuthority(text: string): { host: string; port?: number } | undefined {
  const [, name, digits] = AUTHORITY.exec(text) ?? [];
  if (!name || !URL.canParse(`http://${name}`)) return undefined;
  const host = new URL(`http://${name}`).hostname.replace(/^\[|\]$|\.$/g, '');
  if (!isAddress(host) && !NAME.test(host)) return undefined;
  if (digits === undefined) return { host };
  const port = Number(digits);
  return port >= 1 && port <= 65535 ? { host, port } : undefined;
}

export function authorityOf({ host, port }: Target): string {
  return `${host.includes(':') ? `[${host}]` : host}:${port}`;
}

/** The shortest entry of a list that allows `target`. */
export function entryFor(target: Target): string {
  const authority = authorityOf(target);
  return DEFAULT_PORTS.includes(target.port) ? authority.replace(/:\d+$/, '') : authority;
}

function parseRule(entry: string): Rule {
  const isWildcard = entry.startsWith('*.');
  const parsed = parseAuthority(isWildcard ? entry.slice(2) : entry);
  if (parsed && !(isWildcard && isAddress(parsed.host)))
    return { host: parsed.host, isWildcard, ports: parsed.port ? [parsed.port] : DEFAULT_PORTS };
  const meant = entry.includes('://') && URL.canParse(entry) && new URL(entry).host;
  const advice = meant
    ? `Give only its host: "${meant}".`
    : 'Give one host in each entry, such as "example.com", "*.example.org:8443" or "[::1]:3000".';
  const message = `${JSON.stringify(entry)} cannot be in a list of allowed hosts. ${advice}`;
  throw new RootguardError('invalid_option', message, { key: 'network' });
}

export function checkNetwork(network: unknown): asserts network is Network | undefined {
  if (network === undefined || typeof network === 'boolean') return;
  if (!Array.isArray(network) || [...network].some((entry) => typeof entry !== 'string'))
    throw invalidOption('network', 'true, false or an array of hosts');
  network.forEach(parseRule);
}

export class HostList {
  readonly #rules: Rule[];

  constructor(entries: readonly string[]) {
    this.#rules = entries.map(parseRule);
  }

  allows({ host, port }: Target): boolean {
    return this.#rules.some(
      (rule) =>
        rule.ports.includes(port) &&
        (rule.isWildcard ? host.endsWith(`.${rule.host}`) : host === rule.host),
    );
  }

  /** Whether an entry names `host` itself, on any port. */
  names(host: string): boolean {
    return this.#rules.some((rule) => !rule.isWildcard && rule.host === host);
  }
}
