import { onTestFinished } from 'vitest';
import { connect, OURS } from './client.js';

/** A server that runs until the test ends. */
export async function serve(args, options, command = OURS) {
  const server = await connect([...command, ...args], options);
  onTestFinished(server.close);
  return server;
}
