// The variables that point a command's programs at the proxy.
import { writeFile } from '../../guard/contents.js';
import { host } from '../host.js';
import type { HostList } from './hosts.js';

// Before Node 22.21 and 24, fetch takes no proxy from the environment. This gives its dispatcher a
// connector that tunnels, and waits for the first call, since loading fetch's code takes 20 ms.
const FETCH_PRELOAD = `'use strict';
const { fetch } = globalThis;
const DISPATCHER = Symbol.for('undici.globalDispatcher.1');

function connect({ hostname, port, protocol, servername }, done) {
  const net = require('node:net');
  const host = hostname.replace(/^\\[|\\]$/g, '');
  port ||= protocol === 'https:' ? 443 : 80;
  function whenReady(socket, event, next) {
    socket.once('error', done).once(event, () => next(socket.off('error', done)));
  }
  function finish(socket) {
    if (protocol !== 'https:') return done(null, socket);
    const name = net.isIP(host) ? undefined : servername || host;
    const secured = require('node:tls').connect({ socket, host, servername: name });
    whenReady(secured, 'secureConnect', () => done(null, secured));
  }
  const { https_proxy: proxy, no_proxy: direct = '' } = process.env;
  if (!proxy || direct.split(',').includes(host))
    return whenReady(net.connect(port, host), 'connect', finish);
  const path = (net.isIPv6(host) ? '[' + host + ']' : host) + ':' + port;
  const request = require('node:http').request(proxy, { method: 'CONNECT', path, agent: false });
  request.on('error', done).end().on('connect', (answer, socket) => {
    if (answer.statusCode === 200) return finish(socket);
    socket.destroy();
    done(new Error(answer.statusMessage));
  });
}

if (fetch && !process.allowedNodeEnvironmentFlags.has('--use-env-proxy')) {
  let isSetUp = false;
  globalThis.fetch = (...args) => {
    if (!isSetUp) {
      isSetUp = true;
      new Headers();
      const { constructor: Agent } = globalThis[DISPATCHER];
      if (Agent.name === 'Agent') globalThis[DISPATCHER] = new Agent({ connect });
    }
    return fetch(...args);
  };
}
`;

/** `directory` is one that commands can read at the same path, and that none has used yet. */
export function proxyEnvironment(
  list: HostList,
  port: number,
  directory: string,
): Record<string, string> {
  const preload = `${directory}/proxy-fetch.cjs`;
  host().sync(writeFile(host(), preload, FETCH_PRELOAD));
  const url = `http://127.0.0.1:${port}`;
  // The sandbox's own servers need no proxy. Where the list names the controller's loopback too,
  // the proxy tells the two apart by port.
  const direct = ['localhost', '127.0.0.1', '::1'].filter((name) => !list.names(name)).join(',');
  const settings = Object.entries({ http_proxy: url, https_proxy: url, no_proxy: direct });
  return {
    ...Object.fromEntries(settings),
    ...Object.fromEntries(settings.map(([name, value]) => [name.toUpperCase(), value])),
    NODE_USE_ENV_PROXY: '1',
    NODE_OPTIONS: `--require "${preload.replace(/["\\]/g, '\\$&')}"`,
  };
}
