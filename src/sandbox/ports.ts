import { randomInt } from 'node:crypto';
import { createServer } from 'node:net';
import { UserError } from '../lib/errors.ts';

export const LOOPBACK = '127.0.0.1';

const TRIES = 100;

/** Below the range of outgoing connections, one of which could otherwise take the port while a server restarts. */
export async function freePort(): Promise<number> {
  for (let tries = 0; tries < TRIES; tries += 1) {
    const port = randomInt(20_000, 30_000);
    if (await isFree(port)) return port;
  }
  throw new UserError(`Cannot listen on ${LOOPBACK}: ${TRIES} ports between 20000 and 30000 were all refused.`);
}

function isFree(port: number): Promise<boolean> {
  return new Promise((resolve) => {
    const server = createServer();
    server.on('error', () => resolve(false));
    server.listen(port, LOOPBACK, () => server.close(() => resolve(true)));
  });
}
