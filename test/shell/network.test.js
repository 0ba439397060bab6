import { once } from 'node:events';
import { expect, test } from 'vitest';
import { startRun, trying } from '../sandbox/running.js';
import { site } from './servers.js';
import { node, onEachBackend, serving } from './set-up.js';

const CURL = 'curl -fsS -m 30';

onEachBackend('a list of hosts', () => {
  test("curl and Node's fetch reach a listed server, and a refusal says how to allow a host", async () => {
    const [allowed, other] = [await site('yes'), await site('no')];
    const { ws } = await startRun();
    const heard = [];
    const shell = await ws.sandbox({ network: [allowed.host], onNetwork: (it) => heard.push(it) });
    const fetching = node(`fetch('${allowed.url}').then((it) => it.text()).then(console.log)`);
    const { stdout } = await shell.exec(
      `${CURL} ${allowed.url}; ${fetching}; curl -s ${other.url}`,
    );
    expect(stdout).toMatch(/^yesyes\nrootguard: /);
    expect(stdout).toContain(`--allow ${other.host}`);
    expect(heard.at(0)).toEqual({ host: allowed.host, allowed: true });
    expect(heard.at(-1)).toEqual({ host: other.host, allowed: false });
  });

  test('a server that is not listed cannot be reached in any way', async () => {
    const other = await site('no');
    const allowed = await site((_, reply) => reply.writeHead(302, { location: other.url }).end());
    const { ws } = await startRun();
    const neighbour = await (await startRun()).ws.sandbox({ network: [other.host] });
    const theirProxy = (await neighbour.exec('printf %s "$http_proxy"')).stdout;
    const ours = `-x "$http_proxy" --noproxy ''`;
    const attempts = [
      `${CURL} --noproxy '*' ${other.url}`,
      `${CURL} ${ours} ${other.url}`,
      `${CURL} ${ours} --proxytunnel ${other.url}`,
      `${CURL} ${ours} --location ${allowed.url}`,
      `${CURL} ${ours} --request-target http://0x7f.1:${other.port}/ ${allowed.url}`,
      `${CURL} ${ours} http://localhost:${other.port}`,
      `${CURL} -x ${theirProxy} --noproxy '' ${other.url}`,
      `${CURL} ${ours} --proxytunnel --request-target ${other.url} ${theirProxy}`,
    ];
    const network = [allowed.host, `localhost:${other.port}`];
    expect((await ws.exec(trying(attempts), { network })).stdout).toBe('done\n');
    expect([allowed.connections, other.connections]).toEqual([1, 0]);

    expect((await neighbour.exec(`${CURL} ${other.url}`)).stdout).toBe('no');
  });

  test.each([
    ['names no loopback address', () => ['registry.test']],
    ['names a loopback address', (server) => [server.host]],
  ])("the sandbox's own server is reached when the list %s", async (_, listFor) => {
    const { ws } = await startRun();
    const shell = await ws.sandbox({ network: listFor(await site('outside')) });
    const [line] = await once(shell.spawn(serving('inside'), { shell: true }).stdout, 'data');
    const urls = ['127.0.0.1', 'localhost'].map((host) => `http://${host}:${Number(line)}`);
    expect((await shell.exec(`${CURL} ${urls.join(' ')}`)).stdout).toBe('insideinside');
  });
});
