// The HTTP proxy that serves a sandbox's list of hosts. It passes TLS on without looking inside.
import {
  type ClientRequest,
  createServer,
  type IncomingMessage,
  type OutgoingHttpHeaders,
  request,
  type ServerResponse,
} from 'node:http';
import { type Duplex, pipeline } from 'node:stream';
import { isLoopback } from './addresses.js';
import { checkedAddresses, connectTo, notListed, Refusal } from './dial.js';
import { proxyEnvironment } from './environment.js';
import { entryFor, HostList, parseAuthority, type Target } from './hosts.js';
import { askUpstream, tunnelThrough, upstreamFor } from './upstream.js';

interface ProxyOptions {
  /** Connects to a port on the sandbox's own loopback. Rejects unless a command listens there. */
  connectInside(port: number): Promise<Duplex>;
  /** Hears each decision. For a refusal, `host` is the entry that the list lacks. */
  onRequest?: ((host: string, allowed: boolean) => void) | undefined;
}

// Each connection costs the controller two descriptors.
const MOST_CONNECTIONS = 1024;
const HOP_BY_HOP = /^(?:connection|keep-alive|proxy-.*|te|trailer|upgrade|expect)$/;

function endToEnd({ headersDistinct }: IncomingMessage): OutgoingHttpHeaders {
  return Object.fromEntries(
    Object.entries(headersDistinct).filter(([name]) => !HOP_BY_HOP.test(name)),
  );
}

/** The status and the text to answer with. Many clients show only the status line of a CONNECT. */
function answerTo(error: unknown, target: Target | undefined): [status: number, text: string] {
  if (!target) return [400, 'rootguard: this proxy takes CONNECT host:port, or a whole http: URL'];
  if (error instanceof Refusal) return [403, `rootguard: ${error.message}`];
  const { code, message } = error as NodeJS.ErrnoException;
  return [502, `rootguard: ${entryFor(target)} could not be reached: ${code ?? message}`];
}

/** Copies both ways. One side may finish sending while the other goes on. */
function splice(a: Duplex, b: Duplex): void {
  for (const [from, to] of [[a, b] as const, [b, a] as const]) {
    from.pipe(to);
    from.on('error', () => to.destroy());
    from.on('close', () => to.end(() => to.destroy()));
  }
}

export class HostProxy {
  readonly #list: HostList;
  readonly #options: ProxyOptions;
  readonly #clients = new Set<Duplex>();
  // An upload may take as long as it needs.
  readonly #server = createServer({ requestTimeout: 0 });

  constructor(hosts: readonly string[], options: ProxyOptions) {
    this.#list = new HostList(hosts);
    this.#options = options;
    this.#server.on('connect', (asked, client, head) => this.#tunnel(asked, client, head));
    this.#server.on('request', (asked, answer) => this.#forward(asked, answer));
  }

  /** The variables for commands that reach this proxy at `port` and can read `directory`. */
  environment(port: number, directory: string): Record<string, string> {
    return proxyEnvironment(this.#list, port, directory);
  }

  /** Serves a connection that a command made. */
  accept(client: Duplex): void {
    client.on('error', () => {});
    if (this.#clients.size >= MOST_CONNECTIONS) {
      client.destroy();
      return;
    }
    this.#clients.add(client);
    client.once('close', () => this.#clients.delete(client));
    this.#server.emit('connection', client);
  }

  /** Ends every connection. */
  close(): void {
    for (const client of this.#clients) client.destroy();
  }

  /** A connection to `target`, or the upstream proxy that has to make it. */
  async #reach(
    scheme: 'http' | 'https',
    target: Target,
    signal: AbortSignal,
  ): Promise<Duplex | URL> {
    const { connectInside, onRequest } = this.#options;
    try {
      if (!this.#list.allows(target)) {
        if (!isLoopback(target.host)) throw notListed(target);
        return await connectInside(target.port).catch(() => {
          throw notListed({ ...target, host: target.host.replace('localhost', '127.0.0.1') });
        });
      }
      const upstream = upstreamFor(scheme, target);
      const addresses = await checkedAddresses(this.#list, target).catch((error) => {
        // Behind a proxy, often only the proxy can resolve the internet's names.
        if (upstream && !(error instanceof Refusal)) return [];
        throw error;
      });
      onRequest?.(entryFor(target), true);
      return upstream ?? (await connectTo(target, addresses, signal));
    } catch (error) {
      if (error instanceof Refusal) onRequest?.(error.entry, false);
      throw error;
    }
  }

  async #tunnel(asked: IncomingMessage, client: Duplex, head: Buffer): Promise<void> {
    const parsed = parseAuthority(asked.url ?? '');
    const target = parsed?.port ? (parsed as Target) : undefined;
    const abandoned = new AbortController();
    const abandon = (): void => abandoned.abort();
    client.once('close', abandon);
    try {
      if (!target) throw new Error('no target');
      const way = await this.#reach('https', target, abandoned.signal);
      const server = way instanceof URL ? await tunnelThrough(way, target, abandoned.signal) : way;
      client.off('close', abandon);
      if (client.destroyed) return void server.destroy();
      client.write('HTTP/1.1 200 Connection established\r\n\r\n');
      server.write(head);
      splice(client, server);
    } catch (error) {
      const [status, text] = answerTo(error, target);
      const headers = `Content-Type: text/plain\r\nContent-Length: ${text.length + 1}`;
      client.resume().end(`HTTP/1.1 ${status} ${text}\r\n${headers}\r\n\r\n${text}\n`);
    }
  }

  async #forward(asked: IncomingMessage, answer: ServerResponse): Promise<void> {
    const [, authority = '', rest = ''] = /^http:\/\/([^/?#]*)(.*)$/i.exec(asked.url ?? '') ?? [];
    const parsed = parseAuthority(authority);
    const target = parsed && { port: 80, ...parsed };
    const abandoned = new AbortController();
    const { signal } = abandoned;
    answer.once('close', () => abandoned.abort());
    const fail = (error: unknown): void => {
      if (answer.headersSent) return void answer.destroy();
      const [status, text] = answerTo(error, target);
      answer.writeHead(status, text, { 'content-type': 'text/plain' }).end(`${text}\n`);
    };
    try {
      if (!target) throw new Error('no target');
      const way = await this.#reach('http', target, signal);
      // A server that has many names must be asked for the one that was allowed.
      const { host } = new URL(`http://${authority}`);
      const path = rest.startsWith('/') ? rest : `/${rest}`;
      const options = { method: asked.method, headers: { ...endToEnd(asked), host }, signal };
      const onward: ClientRequest =
        way instanceof URL
          ? askUpstream(way, { ...options, path: `http://${host}${path}` })
          : request({ ...options, path, createConnection: () => way });
      onward.on('error', fail).on('response', (reply) => {
        try {
          answer.writeHead(reply.statusCode as number, endToEnd(reply));
          pipeline(reply, answer, () => {});
        } catch (error) {
          fail(error);
        }
      });
      asked.pipe(onward);
    } catch (error) {
      fail(error);
    }
  }
}
