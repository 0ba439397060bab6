import { once } from 'node:events';
import http from 'node:http';
import { onTestFinished } from 'vitest';

/** Listens on loopback until the test ends. Gives the port. */
export async function listening(server) {
  const sockets = new Set();
  server.on('connection', (socket) => sockets.add(socket.on('error', () => {})));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => {
    for (const socket of sockets) socket.destroy();
    server.close();
  });
  return server.address().port;
}

/** An HTTP server that counts its connections. `answer` is a handler, or the text of every page. */
export async function site(answer, create = http.createServer) {
  const server = create(typeof answer === 'string' ? (_, reply) => reply.end(answer) : answer);
  const port = await listening(server);
  const made = { port, host: `127.0.0.1:${port}`, url: `http://127.0.0.1:${port}`, connections: 0 };
  server.on('connection', () => made.connections++);
  return made;
}
