import { once } from 'node:events';
import { createServer, type IncomingMessage, request, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import type { Client } from '../cluster/client.ts';
import type { KubeObject } from '../kube/object.ts';
import { messageOf } from '../lib/errors.ts';
import { LOOPBACK } from './ports.ts';

/** A pod's annotation: the loopback port of a server that answers HTTP in the pod's place. */
const SERVED_BY = 'http.sandbox.trueup.dev/port';

/**
 * The API server's HTTP proxy, and so the way that its requests to pods take. A simulated pod's address may be a real
 * host on the user's network, so nothing is ever sent there. Returns the proxy's URL.
 */
export async function servePodNetwork(connect: () => Client, signal: AbortSignal): Promise<string> {
  const server = createServer((incoming, response) => {
    pass(connect, incoming, response).catch((error: unknown) => fail(response, messageOf(error)));
  });
  signal.throwIfAborted();
  signal.addEventListener('abort', () => server.close().closeAllConnections());
  await once(server.listen(0, LOOPBACK), 'listening', { signal });
  return `http://${LOOPBACK}:${(server.address() as AddressInfo).port}`;
}

async function pass(connect: () => Client, incoming: IncomingMessage, response: ServerResponse): Promise<void> {
  const { method, headers, url = '' } = incoming;
  const [podPath] = /^\/api\/v1\/namespaces\/[-\w]+\/pods\/\w[-\w.]*/.exec(String(headers['x-forwarded-uri'])) ?? [];
  if (!podPath) return fail(response, 'In the sandbox only pods answer.');
  const client = connect();
  const pod = await client.request<KubeObject>({ method: 'GET', path: podPath }).finally(() => client.close());
  const port = pod.metadata.annotations?.[SERVED_BY];
  if (port === undefined) return void response.end();
  const { pathname, search } = new URL(url);
  const onward = request({
    host: LOOPBACK,
    port: Number(port),
    method,
    path: pathname + search,
    headers,
    agent: false,
  });
  response.on('close', () => onward.destroy());
  onward.on('error', (error) => fail(response, error.message));
  onward.on('response', (answer) => answer.pipe(response.writeHead(answer.statusCode ?? 502, answer.headers)));
  incoming.pipe(onward);
}

function fail(response: ServerResponse, message: string): void {
  if (response.headersSent) response.destroy();
  else response.writeHead(502, { 'content-type': 'text/plain' }).end(message);
}
