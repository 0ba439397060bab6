import dns from 'node:dns/promises';
import { once } from 'node:events';
import http from 'node:http';
import net from 'node:net';
import { text } from 'node:stream/consumers';
import { afterEach, describe, expect, onTestFinished, test, vi } from 'vitest';
import { isPublic } from '../../src/sandbox/proxy/addresses.ts';
import { checkNetwork, HostList, parseAuthority } from '../../src/sandbox/proxy/hosts.ts';
import { HostProxy } from '../../src/sandbox/proxy/index.ts';
import { listening, site } from './servers.js';

afterEach(() => {
  vi.restoreAllMocks();
  vi.unstubAllEnvs();
});

/** Makes `names` the only names that resolve. */
function resolving(names) {
  return vi.spyOn(dns, 'lookup').mockImplementation(async (name) => {
    if (!names[name]) throw Object.assign(new Error('no such name'), { code: 'ENOTFOUND' });
    return [{ address: names[name], family: 4 }];
  });
}

async function proxyFor(hosts, connectInside = () => Promise.reject(new Error('no listener'))) {
  const decisions = [];
  const proxy = new HostProxy(hosts, { connectInside, onRequest: (...it) => decisions.push(it) });
  onTestFinished(() => proxy.close());
  const port = await listening(net.createServer({ allowHalfOpen: true }, (it) => proxy.accept(it)));
  const send = (bytes) => {
    const socket = net.connect(port, '127.0.0.1');
    socket.write(bytes);
    return text(socket);
  };
  const request = (path, headers = '') =>
    `GET ${path} HTTP/1.1\r\nHost: other.test\r\nConnection: close\r\n${headers}\r\n`;
  return {
    proxy,
    port,
    decisions,
    send,
    get: (url, headers) => send(request(url, headers)),
    tunnel: (authority) => send(`CONNECT ${authority} HTTP/1.1\r\n\r\n${request('/')}`),
  };
}

describe('a list of hosts', () => {
  const list = new HostList(['Example.COM', '*.example.org:8443', 'bücher.example', '[::1]:81']);
  test.each([
    ['example.com:443', true],
    ['EXAMPLE.com.:80', true],
    ['example.com:8080', false],
    ['www.example.com:443', false],
    ['a.b.example.org:8443', true],
    ['example.org:8443', false],
    ['badexample.org:8443', false],
    ['a.example.org:443', false],
    ['xn--bcher-kva.example:443', true],
    ['[0:0::1]:81', true],
  ])('%s is allowed: %s', (authority, allowed) => {
    expect(list.allows(parseAuthority(authority))).toBe(allowed);
  });

  test.each([
    ...['', '*', '*.', 'a.*.com', 'a.com/x', 'a.com:0', 'a.com:65536', 'me@a.com', '::1'],
    ...['a.com,b.com', 'a.com b.com', '*.10.0.0.1', '10.0.0.0/8', '.a.com', 'a.com\n', 'a"b.com'],
  ])('%j is no entry', (entry) => {
    expect(() => checkNetwork([entry])).toThrow(/cannot be in a list of allowed hosts/);
  });

  test('a URL or a lone string is answered with what to give', () => {
    expect(() => checkNetwork(['https://a.com:8443/x'])).toThrow(
      'Give only its host: "a.com:8443"',
    );
    expect(() => checkNetwork('a.com')).toThrow('an array of hosts');
  });

  test("only the internet's addresses are public", () => {
    const open = ['8.8.8.8', '172.32.0.1', '100.128.0.1', '2606:4700::1', '64:ff9b::808:808'];
    const local = [
      ...['127.9.9.9', '0.0.0.0', '10.1.1.1', '172.31.0.1', '192.168.0.1', '169.254.1.1'],
      ...['100.64.0.1', '224.0.0.1', '255.255.255.255', '::', '::1', 'fe80::1', 'fd00::1'],
      ...['::ffff:127.0.0.1', '::ffff:a00:1', '64:ff9b::a00:1', '2002:7f00:1::', 'ff02::1'],
    ];
    expect([...open, ...local].filter(isPublic)).toEqual(open);
  });
});

describe('the proxy', () => {
  test('passes a request on for the host that was allowed, without its own headers', async () => {
    const server = await site(({ url, headers }, reply) => {
      reply.setHeader('set-cookie', ['a=1', 'b=2']).end(JSON.stringify({ url, ...headers }));
    });
    const { get, decisions } = await proxyFor([server.host]);
    const answer = await get(`${server.url}/a/../b%20?c`, 'Proxy-Authorization: x\r\nX-Own: 1\r\n');
    expect(answer).toContain('set-cookie: a=1\r\nset-cookie: b=2\r\n');
    expect(JSON.parse(answer.split('\r\n\r\n')[1])).toEqual({
      url: '/a/../b%20?c',
      host: server.host,
      'x-own': '1',
      connection: 'close',
    });
    expect(decisions).toEqual([[server.host, true]]);
  });

  test('carries a large upload, and its echo, whole', async () => {
    const server = await site((asked, reply) => asked.pipe(reply));
    const { port } = await proxyFor([server.host]);
    const body = 'x'.repeat(5_000_000);
    const asked = http.request({ host: '127.0.0.1', port, method: 'POST', path: server.url });
    asked.write(body);
    const [reply] = await once(asked.end(), 'response');
    expect((await text(reply)).length).toBe(body.length);
  });

  test('a tunnel carries the answer that comes after the client has finished sending', async () => {
    const counter = net.createServer({ allowHalfOpen: true }, (socket) => {
      let count = 0;
      socket.on('data', ({ length }) => (count += length)).on('end', () => socket.end(`${count}`));
    });
    const host = `127.0.0.1:${await listening(counter)}`;
    const { port } = await proxyFor([host]);
    const socket = net.connect(port, '127.0.0.1').end(`CONNECT ${host} HTTP/1.1\r\n\r\nhello`);
    expect(await text(socket)).toMatch(/^HTTP\/1.1 200 .*\r\n\r\n5$/);
  });

  test('refuses another server by every spelling, and says how to allow it', async () => {
    const [allowed, other] = [await site('yes'), await site('no')];
    const lookup = resolving({});
    const { get, tunnel, decisions } = await proxyFor([allowed.host]);
    const names = ['127.0.0.1', '127.1', '0x7f000001', '2130706433', '0177.0.0.1', 'localhost'];
    for (const name of [...names, '[::ffff:127.0.0.1]', 'unlisted.test']) {
      expect(await get(`http://${name}:${other.port}/`)).toMatch(/^HTTP\/1.1 403 /);
      expect(await tunnel(`${name}:${other.port}`)).toMatch(/^HTTP\/1.1 403 /);
    }
    expect(await get(`http://${allowed.host}@${other.host}/`)).toMatch(/^HTTP\/1.1 400 /);
    expect(await tunnel(other.host)).toContain(
      `403 rootguard: ${other.host} is not an allowed host. To allow it, add "${other.host}"`,
    );
    expect(decisions[0]).toEqual([other.host, false]);
    expect(other.connections).toBe(0);
    expect(lookup).not.toHaveBeenCalled();
  });

  test('a name leads to a local address only if the list spells that out, port and all', async () => {
    const [spelt, other] = [await site('yes'), await site('no')];
    const lookup = resolving({ 'a.test': '127.0.0.1' });
    const { tunnel } = await proxyFor([`a.test:${spelt.port}`, `*.test:${other.port}`, spelt.host]);
    expect(await tunnel(`a.test:${spelt.port}`)).toMatch(/yes$/);
    expect(lookup).toHaveBeenCalledOnce();
    expect(await tunnel(`a.test:${other.port}`)).toContain(`(--allow ${other.host})`);
    expect(other.connections).toBe(0);
  });

  test("an unlisted port of loopback is the sandbox's own", async () => {
    const inside = await site('inside');
    const { get } = await proxyFor([], async () => net.connect(inside.port, '127.0.0.1'));
    expect(await get('http://localhost:1/')).toMatch(/inside$/);
  });

  test('says why an allowed host could not be reached, and survives what is no request', async () => {
    resolving({});
    const { get, send, tunnel } = await proxyFor(['gone.test']);
    expect(await get('http://gone.test/')).toContain('gone.test could not be reached: ENOTFOUND');
    for (const answer of [send('\0\0\r\n\r\n'), get('/'), get('ftp://a/'), tunnel('gone.test')])
      expect(await answer).toMatch(/^HTTP\/1.1 400 /);
  });

  test('closing it ends the connections that it made', async () => {
    const server = net.createServer((socket) => socket.resume());
    const host = `127.0.0.1:${await listening(server)}`;
    const { send, proxy } = await proxyFor([host]);
    const answer = send(`CONNECT ${host} HTTP/1.1\r\n\r\n`).catch(() => {});
    const [socket] = await once(server, 'connection');
    proxy.close();
    await Promise.all([once(socket, 'close'), answer]);
    expect(socket.destroyed).toBe(true);
  });

  test("goes through the controller's own proxy, which alone gets its password", async () => {
    const seen = [];
    const note = ({ url, headers }) => seen.push([url, headers['proxy-authorization']]);
    const upstream = http.createServer((asked, reply) => note(asked) && reply.end('fetched'));
    upstream.on('connect', (asked, socket) => {
      note(asked);
      socket.resume().end('HTTP/1.1 200 OK\r\n\r\ntunnelled');
    });
    const setting = `me:p%40ss@127.0.0.1:${await listening(upstream)}`;
    vi.stubEnv('http_proxy', `http://${setting}`).stubEnv('https_proxy', setting);
    vi.stubEnv('no_proxy', 'direct.test');
    const direct = await site('direct');
    resolving({ 'direct.test': '127.0.0.1', 'local.test': '127.0.0.1' });
    const hosts = ['far.test', 'local.test', `direct.test:${direct.port}`, direct.host];
    const { get, tunnel } = await proxyFor(hosts);
    expect(await get('http://far.test/a')).toMatch(/fetched$/);
    expect(await tunnel('far.test:443')).toMatch(/tunnelled$/);
    expect(await tunnel(`direct.test:${direct.port}`)).toMatch(/direct$/);
    expect(await tunnel('local.test:443')).toMatch(/^HTTP\/1.1 403 /);
    const authorization = `Basic ${btoa('me:p@ss')}`;
    expect(seen).toEqual([
      ['http://far.test/a', authorization],
      ['far.test:443', authorization],
    ]);
  });
});
