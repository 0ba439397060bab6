// The proxy that the controller itself is set to use, as on a company's network.
import { once } from 'node:events';
import http, { type ClientRequest, type IncomingMessage, type RequestOptions } from 'node:http';
import type { Socket } from 'node:net';
import { unescape as percentDecoded } from 'node:querystring';
import { getProxyForUrl } from 'proxy-from-env';
import { isLoopback } from './addresses.js';
import { authorityOf, isAddress, type Target } from './hosts.js';

export function upstreamFor(scheme: 'http' | 'https', target: Target): URL | undefined {
  if (isLoopback(target.host)) return undefined;
  const setting = getProxyForUrl(`${scheme}://${authorityOf(target)}`);
  if (!setting) return undefined;
  // The library gives a setting that has no scheme the target's, where curl and npm take it as http.
  const isExplicit = Object.values(process.env).includes(setting);
  const text = isExplicit ? setting : setting.replace(/^https:/, 'http:');
  // The setting may hold a password, so the message does not repeat it.
  if (!/^https?:/i.test(text) || !URL.canParse(text))
    throw new Error("the controller's proxy setting is not an http: or https: URL");
  return new URL(text);
}

/** Starts a request to the upstream proxy, with its credentials. */
export function askUpstream(upstream: URL, options: RequestOptions): ClientRequest {
  const { protocol, hostname, port, username, password } = upstream;
  const host = hostname.replace(/^\[|\]$/g, '');
  const { request } = protocol === 'https:' ? process.getBuiltinModule('node:https') : http;
  // Node would otherwise check the proxy's certificate against the Host header.
  const servername = isAddress(host) ? '' : host;
  const credentials = Buffer.from(percentDecoded(`${username}:${password}`)).toString('base64');
  const authorization = username ? { 'proxy-authorization': `Basic ${credentials}` } : {};
  const headers = { ...options.headers, ...authorization };
  return request({ ...options, host, port, servername, headers, agent: false } as RequestOptions);
}

export async function tunnelThrough(
  upstream: URL,
  target: Target,
  signal: AbortSignal,
): Promise<Socket> {
  const path = authorityOf(target);
  const headers = { host: path, connection: 'keep-alive' };
  const request = askUpstream(upstream, { method: 'CONNECT', path, headers, signal }).end();
  const [answer, socket, head] = (await once(request, 'connect')) as [
    IncomingMessage,
    Socket,
    Buffer,
  ];
  if (answer.statusCode !== 200) {
    socket.destroy();
    throw new Error(`the controller's own proxy answered ${answer.statusCode}`);
  }
  socket.unshift(head);
  return socket;
}
