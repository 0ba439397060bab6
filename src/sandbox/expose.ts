// Forwards a port on the controller's loopback to one in a sandbox.
import { once } from 'node:events';
import { type AddressInfo, createServer, type Socket } from 'node:net';

/** A port of a sandbox, as the controller can reach it. */
export interface Exposed {
  /** On 127.0.0.1. */
  port: number;
  /** Stops forwarding, and ends the connections. Closing the sandbox does this too. */
  close(): void;
}

export async function forward(connect: () => Promise<Socket>): Promise<Exposed> {
  const clients = new Set<Socket>();
  const server = createServer({ allowHalfOpen: true, noDelay: true }, async (client) => {
    clients.add(client);
    client.on('error', () => {}).once('close', () => clients.delete(client));
    const inside = await connect().catch(() => undefined);
    if (!inside || client.destroyed) return void [inside?.destroy(), client.resetAndDestroy()];
    inside.on('error', () => client.destroy()).setNoDelay();
    client.once('close', () => inside.destroySoon());
    client.pipe(inside).pipe(client);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return {
    port: (server.address() as AddressInfo).port,
    close() {
      server.close();
      for (const client of clients) client.destroy();
    },
  };
}
