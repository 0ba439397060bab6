import { once } from 'node:events';
import { onTestFinished } from 'vitest';
import { createService } from '../../examples/web-service.js';
import { setUp } from '../workspace/set-up.js';

/** Gives the origin of a server that listens until the test ends. */
export async function listen(server) {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}

export async function startService(options) {
  const { workspaces, dir } = setUp();
  const origin = await listen(createService(workspaces, { secret: 'test', ...options }));
  const post = (name, body) =>
    fetch(`${origin}/convert?${new URLSearchParams({ name })}`, { method: 'POST', body });
  const linkTo = async (name, body) => (await (await post(name, body)).json()).link;
  return { dir, post, linkTo };
}
